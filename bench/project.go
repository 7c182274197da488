package main

import (
	"fmt"
	"strings"
	"time"
)

// A link joins GPUs in a ring.
type link struct {
	gigabytes float64 // a second, from each
	latency   time.Duration
}

// An exchange starts, and is waited for, at these shares of a step's computing.
type exchange struct {
	bytes       int
	from, until float64
}

func (l link) heading() string {
	return fmt.Sprintf("A PROJECTION, not a measurement: one GPU's measured step, plus the waits for ring sums at %g GB/s and %v each.\n"+
		"Each GPU has the whole batch. Packing the gradients, and NCCL's share of the GPU, are left out.\n\n"+
		"| Model | Exchanges | MB | Measured ms, 1 GPU | Projected ms, 4 GPUs | Throughput | Projected ms, 8 GPUs | Throughput |\n"+
		"|---|---|---|---|---|---|---|---|", l.gigabytes, l.latency)
}

// project takes the exchanges from the plan of two workers, which may share a GPU. More workers make the same ones.
func (b *bench) project(w workload) error {
	one, err := b.train(w)
	if err != nil {
		return err
	}
	pair := *b
	pair.workers = 2
	args, err := pair.training(w, 1)
	if err != nil {
		return err
	}
	plans, err := pair.plans("bin/distribute", args...)
	if err != nil {
		return err
	}
	exchanges, bytes := parseExchanges(plans[0]), 0
	if len(exchanges) == 0 {
		return fmt.Errorf("the plan of two workers has no exchange:\n%.1000s", plans[0])
	}
	for _, e := range exchanges {
		bytes += e.bytes
	}
	fmt.Printf("| %s | %d | %.1f | %.1f |", w.name, len(exchanges), float64(bytes)/1e6, one.Milliseconds)
	for _, gpus := range []int{4, 8} {
		step := b.link.step(one.Milliseconds, exchanges, gpus)
		fmt.Printf(" %.1f | %.2fx |", step, float64(gpus)*one.Milliseconds/step)
	}
	fmt.Println()
	return nil
}

func parseExchanges(plan string) (exchanges []exchange) {
	for line := range strings.Lines(plan) {
		var e exchange
		if _, err := fmt.Sscanf(line, "Exchange: %d bytes, from %f%% of the floor until %f%%", &e.bytes, &e.from, &e.until); err == nil {
			exchanges = append(exchanges, exchange{e.bytes, e.from / 100, e.until / 100})
		}
	}
	return exchanges
}

// step returns the milliseconds of a step that computes for so many. Exchanges take turns, and are waited for in order.
func (l link) step(computing float64, exchanges []exchange, gpus int) float64 {
	ends := make([]float64, 0, len(exchanges))
	var stalled, linkFree float64
	waited := 0
	reach := func(share float64) {
		for ; waited < len(ends) && exchanges[waited].until <= share; waited++ {
			stalled = max(stalled, ends[waited]-exchanges[waited].until*computing)
		}
	}
	for _, e := range exchanges {
		reach(e.from)
		sent := 2 * float64(gpus-1) / float64(gpus) * float64(e.bytes)
		linkFree = max(linkFree, e.from*computing+stalled) + 1e3*l.latency.Seconds() + sent/(l.gigabytes*1e6)
		ends = append(ends, linkFree)
	}
	reach(1)
	return computing + stalled
}
