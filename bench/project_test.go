package main

import (
	"math"
	"testing"
	"time"
)

func TestProjectionCountsOnlyTheWaits(t *testing.T) {
	// On 4 GPUs, 1 MB takes 1 + 1.5 ms of this link.
	slow := link{gigabytes: 1, latency: time.Millisecond}
	for plan, want := range map[string]float64{
		"Exchange: 0 bytes, from 10.0% of the floor until 10.0%, for loss\n":           101,
		"Exchange: 1000000 bytes, from 50.0% of the floor until 90.0%, for exchange\n": 100,
		"Exchange: 1000000 bytes, from 98.0% of the floor until 99.0%, for exchange\n" +
			"Exchange: 1000000 bytes, from 99.0% of the floor until 99.0%, for exchange\n": 104,
	} {
		if got := slow.step(100, parseExchanges(plan), 4); math.Abs(got-want) > 1e-9 {
			t.Errorf("%g ms, want %g, for\n%s", got, want, plan)
		}
	}
}
