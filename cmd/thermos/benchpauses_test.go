package main

import (
	"encoding/json"
	"testing"

	"github.com/thermos-proxy/thermos/bench"
)

func TestBenchBillsRenewalsOnlyWithKeepWarm(t *testing.T) {
	for flag, renews := range map[string]bool{"": false, "--keep-warm 1h": true} {
		code, stdout, stderr := runBenchCommand(t, "bench --json --conversations 1 --only time/apart/messages-bound "+flag)
		var report bench.Report
		if err := json.Unmarshal([]byte(stdout), &report); code != 0 || err != nil {
			t.Fatalf("exit code %d, %v: %s", code, err, stderr)
		}
		if m := report.Results[0].Measures[1]; m.Requests > m.Turns != renews || m.Faults() != "" {
			t.Errorf("with %q: %+v", flag, m)
		}
	}
}
