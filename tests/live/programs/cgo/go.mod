module example.com/cgo

go 1.16
