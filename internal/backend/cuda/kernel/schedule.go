package kernel

import (
	"cmp"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

const (
	// maxThreads leaves each thread of a merged kernel 128 registers.
	maxThreads = 512
	// Limits on a merged kernel, which bound its code and its arguments.
	maxParts     = 40
	maxArguments = 256
)

// MergeLoops reorders the body of each of the plan's loops, and replaces its Nests by as few launches as pay.
//
// A loop's steps are small, and each launch waits for the one before. So nests that do not depend on each other share
// a launch side by side. Those that do can share one as a chain, if they can all be cut into the same number of rows
// and no row depends on another: each block then does one row of each nest in turn, with barriers between.
func MergeLoops(steps []compile.Step, halves Halves) {
	uses := map[*compile.Buffer]int{}
	for _, step := range steps {
		for _, v := range compile.Views(step) {
			uses[v.Buffer]++
		}
	}
	for _, step := range steps {
		if loop, ok := step.(*compile.Loop); ok {
			loop.Body = mergeSteps(loop.Body, halves, uses)
		}
	}
}

// A task is one tiling, or else a step that is no Nest.
type task struct {
	step    compile.Step
	whole   *tiling
	views   []compile.View
	reads   int
	after   map[*task][]clash // the earlier tasks that it must follow
	threads int
	uses    map[*compile.Buffer]int // the views of each buffer in the whole plan
	cuts    []rowCut
	parts   map[rowCut]part
}

func (t *task) part(by rowCut) part {
	p, ok := t.parts[by]
	if !ok {
		p = t.whole.cut(by).fit(t.threads, by.rows > 0)
		t.parts[by] = p
	}
	return p
}

func mergeSteps(steps []compile.Step, halves Halves, uses map[*compile.Buffer]int) []compile.Step {
	tasks := newTasks(steps, halves, uses)
	stages, early := divide(ordered(tasks, false))
	if others, late := divide(ordered(tasks, true)); late < early {
		stages = others
	}
	merged := make([]compile.Step, len(stages))
	for i, s := range stages {
		if merged[i] = s.step; s.step == nil {
			merged[i] = launchChains(s.chains)
		}
	}
	return merged
}

func newTasks(steps []compile.Step, halves Halves, uses map[*compile.Buffer]int) []*task {
	var tasks []*task
	largest := 1
	for _, step := range steps {
		n, ok := step.(*Nest)
		if !ok {
			t := &task{step: step, reads: len(step.Reads())}
			for _, v := range compile.Views(step) {
				t.views = append(t.views, *v)
			}
			tasks = append(tasks, t)
			continue
		}
		largest = max(largest, n.Shape.Size())
		for _, t := range n.tilings(halves) {
			tasks = append(tasks, &task{whole: t, views: t.views, reads: len(t.nest.In), parts: map[rowCut]part{}})
		}
	}
	link(tasks)
	periods := periodsOf(tasks)
	for _, t := range tasks {
		if t.whole != nil {
			t.threads, t.uses, t.cuts = min(max(ints.PowerOfTwo(largest)/64, warpSize), maxThreads), uses, t.whole.cuts(periods)
		}
	}
	return tasks
}

// periodsOf lists the widths of the tasks that may read an earlier one's result in slices.
func periodsOf(tasks []*task) (periods []int) {
	for _, t := range tasks {
		for earlier, clashes := range t.after {
			if t.whole != nil && earlier.whole != nil && len(clashes) > 1 && earlier.whole.width() > t.whole.width() {
				periods = append(periods, t.whole.width())
			}
		}
	}
	slices.Sort(periods)
	return slices.Compact(periods)
}

// link finds what each task must follow. Exchanges and Go code keep their order, which others can see.
func link(tasks []*task) {
	users := map[*compile.Buffer][]*task{}
	var visible *task
	for _, t := range tasks {
		t.after = map[*task][]clash{}
		for _, v := range t.views {
			for _, earlier := range users[v.Buffer] {
				if earlier == t || t.after[earlier] != nil {
					continue
				}
				if found := clashes(earlier.views, earlier.reads, t.views, t.reads); found != nil {
					t.after[earlier] = found
				}
			}
			users[v.Buffer] = append(users[v.Buffer], t)
		}
		switch t.step.(type) {
		case *compile.AllSum, *compile.Host:
			if visible != nil {
				t.after[visible] = nil
			}
			visible = t
		}
	}
}

// ordered puts each task as early as it can be, or as late, in the fewest runs of nests.
func ordered(tasks []*task, late bool) []*task {
	type place struct{ run, depth int } // nests have the odd runs
	order, before := slices.Clone(tasks), map[*task][]*task{}
	for _, t := range tasks {
		for earlier := range t.after {
			if late {
				before[earlier] = append(before[earlier], t)
			} else {
				before[t] = append(before[t], earlier)
			}
		}
	}
	if late {
		slices.Reverse(order)
	}
	places := map[*task]place{}
	for _, t := range order {
		var p place
		for _, other := range before[t] {
			p.run = max(p.run, places[other].run)
		}
		if (p.run%2 == 1) != (t.whole != nil) {
			p.run++
		}
		for _, other := range before[t] {
			if places[other].run == p.run {
				p.depth = max(p.depth, places[other].depth+1)
			}
		}
		places[t] = p
	}
	slices.SortStableFunc(order, func(a, b *task) int {
		return cmp.Or(places[a].run-places[b].run, places[a].depth-places[b].depth)
	})
	if late {
		slices.Reverse(order)
	}
	return order
}

// A stage is one step of the result: one that is no Nest, or chains side by side.
type stage struct {
	step   compile.Step
	chains []*chain
}

// divide cuts the tasks, in their order, into the stages that take the fewest cycles.
func divide(tasks []*task) (stages []stage, cycles int) {
	type ending struct {
		stage
		first, cycles int
	}
	best := slices.Repeat([]ending{{cycles: math.MaxInt}}, len(tasks)+1) // for the tasks before each
	best[0].cycles = 0
	for first, t := range tasks {
		if t.whole == nil {
			best[first+1] = ending{stage{step: t.step}, first, best[first].cycles}
			continue
		}
		var chains []*chain
		arguments := 0
		for i, next := range tasks[first:min(first+maxParts, len(tasks))] {
			if arguments += len(next.views); next.whole == nil || i > 0 && arguments > maxArguments {
				break
			}
			if chains = joined(chains, next); chains == nil {
				break
			}
			if total := best[first].cycles + launchCycles + loadOf(chains).cycles(); total < best[first+i+1].cycles {
				best[first+i+1] = ending{stage{chains: chains}, first, total}
			}
		}
	}
	for end := len(tasks); end > 0; end = best[end].first {
		stages = append(stages, best[end].stage)
	}
	slices.Reverse(stages)
	return stages, best[len(tasks)].cycles
}

func loadOf(chains []*chain) (total load) {
	for _, c := range chains {
		total = total.beside(c.load)
	}
	return total
}
