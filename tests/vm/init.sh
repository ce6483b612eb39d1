#!/busybox/sh
# shellcheck shell=dash
# The first process of a guest: see guest.sh.

/busybox/busybox --install -s /busybox
export PATH=/busybox
set -e
trap 'poweroff -f' EXIT

for module in /modules/*; do
	insmod "$module"
done
mkdir -p /proc /sys /dev /tmp /var/tmp /share /control /sysroot
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /tmp
ln -s /proc/self/fd /dev/fd

options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$options,cache=mmap" share /share
mount -t 9p -o "$options" control /control
mount -t 9p -o "$options,ro,cache=loose" sysroot /sysroot
for folder in bin etc lib lib64 sbin usr; do
	mkdir -p "/$folder"
	[ ! -d "/sysroot/$folder" ] || mount -o bind "/sysroot/$folder" "/$folder"
done
hostname guest

cd /share
status=0
env -i PATH=/usr/bin:/usr/sbin:/bin:/sbin:/busybox /busybox/sh -e /control/script \
	</dev/null >>/control/stdout 2>>/control/stderr || status=$?
sync
echo "$status" >/control/status
