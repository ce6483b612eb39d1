#!/usr/bin/env bats

load ../helpers
load ../manual

@test "the manual covers every option of unspool-record" {
	assert_documented unspool-record.1 "$RECORD"
}
