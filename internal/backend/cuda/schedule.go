package cuda

import (
	"cmp"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

const (
	// laneCount is the most steps that run at once. A GPU has as many hardware queues, by default.
	laneCount = 8
	// launchCost is a guess, in seconds, at what a kernel takes beyond its floor. It only steers the schedule.
	launchCost = 4e-6
)

// costs guesses how long each step takes.
func (p *program) costs() []float64 {
	costs := make([]float64, len(p.plan.Steps))
	for i, step := range p.plan.Steps {
		for _, t := range p.counts(step) {
			costs[i] += dataSheet.Floor(t) + float64(t.Calls)*launchCost
		}
	}
	return costs
}

// stage is the steps [first, end). It is a graph, an exchange, or else another uncaptured step, launched by itself.
// NCCL allows an exchange in a graph only if all workers captured it together, which they need not.
type stage struct {
	first, end int
	waitFor    *stage // the last exchange that must have finished
	slots      []slot
}

// A slot puts a step on a lane, behind the lane's earlier slots.
type slot struct {
	step, lane int
	waits      []int // steps on other lanes
}

// schedule cuts the steps into stages, and spreads each over so many lanes.
func (p *program) schedule(lanes int) []*stage {
	after, costs := p.dependencies(p.base), p.costs()
	if p.device.debug.linear {
		lanes = 1
	}
	stages := cut(p.plan.Steps, after)
	for _, s := range stages {
		s.fill(after, costs, lanes)
	}
	return stages
}

func isExchange(step compile.Step) bool {
	_, ok := step.(*compile.AllSum)
	return ok
}

// uncaptured reports whether a step must stay out of graphs.
func uncaptured(step compile.Step) bool {
	return slices.ContainsFunc(flatten(step), func(s compile.Step) bool { return isExchange(s) || isHost(s) })
}

// cut starts a new stage at each uncaptured step, and at the first that needs an exchange. Those between overlap with it.
func cut(steps []compile.Step, after [][]int) []*stage {
	var stages []*stage
	pending := map[int]*stage{}
	for i, step := range steps {
		var waitFor *stage
		for _, before := range after[i] {
			waitFor = cmp.Or(pending[before], waitFor)
		}
		for first := range pending {
			if waitFor != nil && first <= waitFor.first { // exchanges finish in order
				delete(pending, first)
			}
		}
		if i == 0 || waitFor != nil || uncaptured(step) || uncaptured(steps[i-1]) {
			stages = append(stages, &stage{first: i, waitFor: waitFor})
		}
		current := stages[len(stages)-1]
		if current.end = i + 1; isExchange(step) {
			pending[i] = current
		}
	}
	return stages
}

// fill schedules the stage's steps. Of those that could start soonest, it takes the one with the longest chain to come.
func (s *stage) fill(after [][]int, costs []float64, laneCount int) {
	if laneCount == 1 { // in the plan's order, which is kindest to the cache
		for i := s.first; i < s.end; i++ {
			s.slots = append(s.slots, slot{step: i})
		}
		return
	}
	before, next, toCome := make([][]int, s.end), make([][]int, s.end), make([]float64, s.end)
	missing, starts := make([]int, s.end), make([]float64, s.end)
	var ready []int
	for i := s.end - 1; i >= s.first; i-- {
		from, _ := slices.BinarySearch(after[i], s.first)
		before[i], toCome[i] = after[i][from:], costs[i]+latest(toCome, next[i])
		for _, earlier := range before[i] {
			next[earlier] = append(next[earlier], i)
		}
		if missing[i] = len(before[i]); missing[i] == 0 {
			ready = append(ready, i)
		}
	}
	for lanes := newLanes(laneCount, s.end); len(ready) > 0; {
		now := slices.Min(lanes.free)
		i := slices.MinFunc(ready, func(a, b int) int {
			return cmp.Or(cmp.Compare(max(starts[a], now), max(starts[b], now)), cmp.Compare(toCome[b], toCome[a]))
		})
		start := max(starts[i], now)
		ready = slices.DeleteFunc(ready, func(other int) bool { return other == i })
		s.slots = append(s.slots, lanes.add(i, before[i], start+costs[i]))
		for _, later := range next[i] {
			starts[later] = max(starts[later], start+costs[i])
			if missing[later]--; missing[later] == 0 {
				ready = append(ready, later)
			}
		}
	}
}

// lanes are streams that are being filled. A place is a step's number within its lane, from 1.
type lanes struct {
	free        []float64 // when each lane's last step ends
	tail        []int     // that step, or -1
	lane, place []int     // by step
	knows       [][]int   // by step: the last place in each lane that is sure to be done when it is
}

func newLanes(count, steps int) *lanes {
	return &lanes{
		free: make([]float64, count), tail: slices.Repeat([]int{-1}, count),
		lane: make([]int, steps), place: make([]int, steps), knows: make([][]int, steps),
	}
}

// add appends a step to a lane. A wait between lanes is slower than following within one, so it leaves out those that
// others imply.
func (l *lanes) add(step int, before []int, end float64) slot {
	s, knows := slot{step: step, lane: l.pick(before)}, make([]int, len(l.free))
	if tail := l.tail[s.lane]; tail >= 0 {
		copy(knows, l.knows[tail])
	}
	for _, other := range slices.Backward(before) {
		if l.place[other] > knows[l.lane[other]] {
			s.waits = append(s.waits, other)
			for lane, place := range l.knows[other] {
				knows[lane] = max(knows[lane], place)
			}
		}
	}
	knows[s.lane]++
	l.lane[step], l.place[step], l.knows[step] = s.lane, knows[s.lane], knows
	l.free[s.lane], l.tail[s.lane] = end, step
	return s
}

// pick returns the lane that ends with the last of the steps before, or else the one that has been idle longest.
func (l *lanes) pick(before []int) int {
	best := -1
	for _, other := range before {
		if lane := l.lane[other]; l.tail[lane] == other && (best < 0 || l.free[lane] > l.free[best]) {
			best = lane
		}
	}
	if best < 0 {
		return slices.Index(l.free, slices.Min(l.free))
	}
	return best
}
