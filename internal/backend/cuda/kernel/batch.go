package kernel

import (
	"fmt"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

// smallTensor is the most elements that take about as long to pass through memory as a kernel takes to start.
const smallTensor = 1 << 20

// Batch puts the small launches of a plan, outside its loops, side by side in few kernels. A model has the same
// handful of them for each weight: its normalisation, that one's gradient, the last stage of a sum, the update.
//
// Each is put off until a later step needs it. It then takes along all others that are ready and have its formula.
func Batch(steps []compile.Step, halves Halves) []compile.Step {
	b := &batcher{halves: halves, alike: map[string][]*job{}, written: map[*compile.Buffer]bool{}}
	jobs := newJobs(steps)
	for _, j := range jobs {
		if j.kind != "" {
			b.alike[j.kind] = append(b.alike[j.kind], j)
		}
	}
	for i, j := range jobs {
		if b.now = i; j.kind == "" || slices.ContainsFunc(j.step.Reads(), isLarge) {
			b.run(j)
		}
	}
	for _, j := range jobs {
		b.run(j)
	}
	return b.steps
}

// isLarge reports whether a view's buffer is one that must not live longer than it has to.
func isLarge(v *compile.View) bool { return v.Buffer.Kind.InArena() && v.Buffer.Size > smallTensor }

// A job is a step with its place in the plan.
type job struct {
	step  compile.Step
	place int
	after []*job
	kind  string // the same for launches that may share a kernel, and empty for other steps
	done  bool
}

func newJobs(steps []compile.Step) []*job {
	type use struct {
		job  *job
		view *compile.View
	}
	jobs, reads, writes := make([]*job, len(steps)), map[*compile.Buffer][]use{}, map[*compile.Buffer][]use{}
	for i, step := range steps {
		j := &job{step: step, place: i, kind: kindOf(step)}
		follow := func(v *compile.View, earlier []use) {
			for _, u := range earlier {
				if u.job != j && mayOverlap(*u.view, *v) {
					j.after = append(j.after, u.job)
				}
			}
		}
		for _, v := range step.Reads() {
			follow(v, writes[v.Buffer])
			reads[v.Buffer] = append(reads[v.Buffer], use{j, v})
		}
		for _, v := range step.Writes() {
			follow(v, reads[v.Buffer])
			follow(v, writes[v.Buffer])
			writes[v.Buffer] = append(writes[v.Buffer], use{j, v})
		}
		jobs[i] = j
	}
	return jobs
}

func mayOverlap(v, w compile.View) bool {
	return v.PerStep != 0 || w.PerStep != 0 || extentsMeet(v, w)
}

// kindOf names a small launch's formula, without its constants, and the size of its blocks.
func kindOf(step compile.Step) string {
	l, ok := step.(*Launch)
	if ok && l.packing != nil {
		return "pack"
	}
	if !ok || l.tiling == nil || l.tiling.nest.Shape.Size() > smallTensor {
		return ""
	}
	kind := fmt.Append(nil, l.Threads, len(l.tiling.folded) > 0)
	for _, term := range l.tiling.nest.Terms {
		kind = append(kind, byte(term.Kind), byte(term.Fn))
	}
	return string(kind)
}

type batcher struct {
	halves  Halves
	alike   map[string][]*job
	steps   []compile.Step
	written map[*compile.Buffer]bool
	now     int // the place that the plan has reached
	// awaited is the place of the last exchange whose result has been used. Later ones are still under way.
	awaited int
}

// run adds a job to the steps, after all that it needs.
func (b *batcher) run(j *job) {
	if j.done {
		return
	}
	for _, earlier := range j.after {
		if b.run(earlier); isExchange(earlier) {
			b.awaited = max(b.awaited, earlier.place)
		}
	}
	members, arguments := []*job{j}, len(compile.Views(j.step))
	for _, other := range b.alike[j.kind] {
		if other != j && b.ready(other) && arguments+len(compile.Views(other.step)) <= maxArguments {
			members, arguments = append(members, other), arguments+len(compile.Views(other.step))
		}
	}
	for _, member := range members {
		member.done = true
		for _, v := range member.step.Writes() {
			b.written[v.Buffer] = true
		}
	}
	if len(members) == 1 {
		b.steps = append(b.steps, j.step)
	} else {
		b.steps = append(b.steps, launchBatch(members, b.halves))
	}
}

// ready reports whether a job can run now at no cost in waiting or in memory.
func (b *batcher) ready(j *job) bool {
	pending := func(earlier *job) bool { return !earlier.done || isExchange(earlier) && earlier.place > b.awaited }
	takesMemory := func(v *compile.View) bool { return j.place > b.now && isLarge(v) && !b.written[v.Buffer] }
	return !j.done && !slices.ContainsFunc(j.after, pending) && !slices.ContainsFunc(j.step.Writes(), takesMemory)
}

func isExchange(j *job) bool {
	_, ok := j.step.(*compile.AllSum)
	return ok
}
