package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/profile"
)

// dataSheet is an H100 SXM in bfloat16. Plans are weighed by it on any GPU, so that they can be compared.
var dataSheet = profile.Roofline{FLOP: 989e12, Bytes: 3.35e12}

// counts returns what a step launches in one run: itself, or a loop's body.
func (p *program) counts(step compile.Step) (counts []profile.Timing) {
	for _, inner := range flatten(step) {
		t := p.describe(inner)
		t.Calls = iterations(step)
		counts = append(counts, t)
	}
	return counts
}

func iterations(step compile.Step) int {
	if loop, ok := step.(*compile.Loop); ok {
		return loop.Steps
	}
	return 1
}

// formatPlan says what one run launches, and how much of that must happen in turn.
func (p *program) formatPlan() string {
	var b strings.Builder
	var report profile.Report
	var all []profile.Timing
	launches, floors := make([]float64, len(p.plan.Steps)), make([]float64, len(p.plan.Steps))
	for i, step := range p.plan.Steps {
		for _, t := range p.counts(step) {
			all, launches[i], floors[i] = append(all, t), launches[i]+float64(t.Calls), floors[i]+dataSheet.Floor(t)
		}
	}
	report.Add(all)
	stages := p.schedule(laneCount)
	fmt.Fprintf(&b, "Plan: counts, not timings. The floor is the time at %v.\n", dataSheet)
	fmt.Fprintf(&b, "Memory: %d MiB of arena, %d MiB of variables and constants. Kernels to compile: %d.\n",
		p.layout.Bytes>>20, p.lastingBytes()>>20, p.kernelCount())
	fmt.Fprintf(&b, "Longest chain through the graphs: %.0f launches, or %.3f ms of floor.\n",
		longestChain(stages, launches), 1e3*longestChain(stages, floors))
	p.listExchanges(&b, stages, floors)
	b.WriteString(report.FormatCounts(dataSheet))
	fmt.Fprintf(&b, "\n%10s %10s  step\n", "MB", "GFLOP")
	p.listSteps(&b, p.plan.Steps, "")
	return b.String()
}

func (p *program) lastingBytes() (total int) {
	for b := range p.lasting {
		total += p.bytes(b)
	}
	return total
}

func (p *program) kernelCount() int {
	names := map[string]bool{}
	for _, step := range flatten(p.plan.Steps...) {
		if l, ok := step.(*kernel.Launch); ok {
			names[l.Name] = true
		}
	}
	return len(names)
}

// longestChain returns the greatest cost of steps that each wait for the one before.
func longestChain(stages []*stage, costs []float64) (total float64) {
	ends := make([]float64, len(costs))
	for _, s := range stages {
		var lanes [laneCount]float64
		for _, slot := range s.slots {
			ends[slot.step] = max(lanes[slot.lane], latest(ends, slot.waits)) + costs[slot.step]
			lanes[slot.lane] = ends[slot.step]
		}
		total += slices.Max(lanes[:])
	}
	return total
}

// listExchanges says when each exchange starts and when the GPU waits for it, as shares of the run's floor.
func (p *program) listExchanges(b *strings.Builder, stages []*stage, floors []float64) {
	done := make([]float64, len(floors)+1)
	for i, floor := range floors {
		done[i+1] = done[i] + floor
	}
	for _, s := range stages {
		sum, ok := p.plan.Steps[s.first].(*compile.AllSum)
		if !ok {
			continue
		}
		needed, all := len(floors), done[len(floors)]
		if i := slices.IndexFunc(stages, func(later *stage) bool { return later.waitFor != nil && later.waitFor.first >= s.first }); i >= 0 {
			needed = stages[i].first
		}
		fmt.Fprintf(b, "Exchange: %d bytes, from %.1f%% of the floor until %.1f%%, for %s\n",
			4*sum.In.Shape.Size(), 100*done[s.first]/all, 100*done[needed]/all, cmp.Or(sum.Path, "(none)"))
	}
}

func (p *program) listSteps(b *strings.Builder, steps []compile.Step, indent string) {
	for _, step := range steps {
		if loop, ok := step.(*compile.Loop); ok {
			fmt.Fprintf(b, "%21s  loop of %d iterations, each of %d launches\n", "", loop.Steps, len(loop.Body))
			p.listSteps(b, loop.Body, "  | ")
			continue
		}
		t := p.describe(step)
		fmt.Fprintf(b, "%10.3f %10.3f  %s%s %s %s", float64(t.Bytes)/1e6, float64(t.FLOP)/1e9, indent, t.Kind, t.Shape, t.Path)
		if l, ok := step.(*kernel.Launch); ok {
			fmt.Fprintf(b, " (%s: %d blocks of %d)", l.Name, l.Blocks*l.Splits, l.Threads)
		}
		b.WriteString("\n")
	}
}
