package cuda

import (
	"cmp"
	"slices"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// replay is a run as CUDA graphs, with the exchanges between them. NCCL allows an exchange in a graph only if all
// workers captured it together, and workers run different programs for different lengths.
type replay struct {
	arena  nv.Ptr // the graphs hold addresses in it
	timed  bool   // one step at a time, between its stopwatch's events
	stages []*stage
}

// stage is the steps [first, end). It is a graph, an exchange, or else another uncaptured step, launched by itself.
type stage struct {
	first, end int
	waitFor    *stage // the last exchange that must have finished
	graph      nv.GraphExec
	done       nv.Event // recorded after an exchange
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
			delete(pending, before)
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

func (p *program) capture() (err error) {
	d, steps := p.device, p.plan.Steps
	after := p.dependencies()
	p.replay = &replay{arena: d.arena.base, timed: d.Profiling(), stages: cut(steps, after)}
	for _, s := range p.replay.stages {
		if isExchange(steps[s.first]) && !p.replay.timed {
			err = d.driver.CreateEvent(&s.done, nv.EventDisableTiming)
		} else if !uncaptured(steps[s.first]) {
			s.graph, err = p.captureStage(s, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *program) captureStage(s *stage, after [][]int) (exec nv.GraphExec, err error) {
	driver := p.device.driver
	r := &recorder{program: p, first: s.first}
	for _, stream := range p.device.lanes {
		r.lanes = append(r.lanes, &lane{stream: stream, seen: map[*lane]int{}})
	}
	if p.replay.timed || p.device.debug.linear {
		r.lanes = r.lanes[:1]
	}
	defer r.destroyEvents()
	origin := r.lanes[0].stream
	if err := driver.BeginCapture(origin, nv.CaptureRelaxed); err != nil {
		return 0, err
	}
	var g nv.Graph
	err = cmp.Or(r.record(s.end, after), driver.EndCapture(origin, &g))
	if g != 0 {
		defer driver.DestroyGraph(g)
	}
	if err == nil {
		err = driver.Instantiate(&exec, g, 0)
	}
	return exec, err
}

// recorder spreads a stage's steps over streams, so that the graph has few edges beyond the steps' dependencies.
type recorder struct {
	*program
	first int
	lanes []*lane
	marks []mark // mark 0 is the graph's start, and mark i the end of the stage's step i-1
}

type lane struct {
	stream nv.Stream
	tail   int           // the last mark in it
	seen   map[*lane]int // one more than the last mark that it has waited for, in each other lane
}

type mark struct {
	lane  *lane
	event nv.Event
}

func (r *recorder) record(end int, after [][]int) error {
	origin := r.lanes[0]
	if err := r.mark(origin); err != nil {
		return err
	}
	for i := r.first; i < end; i++ {
		var needed []int // newest first
		for _, before := range slices.Backward(after[i]) {
			if before >= r.first {
				needed = append(needed, before-r.first+1)
			}
		}
		if needed == nil {
			needed = []int{0} // waiting for a mark is also what draws a stream into the capture
		}
		l := r.pick(needed)
		if err := r.await(l, needed); err != nil {
			return err
		}
		if err := cmp.Or(r.issue(r.plan.Steps[i:i+1], l.stream), r.mark(l)); err != nil {
			return err
		}
	}
	var tails []int
	for _, l := range r.lanes {
		tails = append(tails, l.tail)
	}
	return r.await(origin, tails)
}

// pick returns a lane that ends with a needed mark, or else the one that has been idle longest.
func (r *recorder) pick(needed []int) *lane {
	for _, m := range needed {
		if l := r.marks[m].lane; l.tail == m {
			return l
		}
	}
	return slices.MinFunc(r.lanes, func(a, b *lane) int { return cmp.Compare(a.tail, b.tail) })
}

func (r *recorder) await(l *lane, marks []int) error {
	for _, m := range marks {
		if from := r.marks[m].lane; from != l && l.seen[from] <= m {
			l.seen[from] = m + 1
			if err := r.device.driver.WaitEvent(l.stream, r.marks[m].event, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *recorder) mark(l *lane) error {
	var event nv.Event
	if err := r.device.driver.CreateEvent(&event, nv.EventDisableTiming); err != nil {
		return err
	}
	l.tail, r.marks = len(r.marks), append(r.marks, mark{l, event})
	return r.device.driver.RecordEvent(event, l.stream)
}

func (r *recorder) destroyEvents() {
	for _, m := range r.marks {
		_ = r.device.driver.DestroyEvent(m.event) // fails only if the context is lost, which the next call reports
	}
}

func (p *program) launchReplay() error {
	d := p.device
	var lastExchange *stage
	for _, s := range p.replay.stages {
		err := d.waitForStage(s.waitFor)
		switch steps := p.plan.Steps[s.first:s.end]; {
		case err != nil:
		case s.graph != 0:
			err = d.driver.LaunchGraph(s.graph, d.stream)
		case s.done != 0:
			at, count := p.addresses(steps[0], 0), steps[0].Reads()[0].Shape.Size()
			lastExchange, err = s, d.exchange.sum(at[0], at[1], count, d.stream, s.done)
		default:
			err = p.issue(steps, d.stream)
		}
		if err != nil {
			return err
		}
	}
	return d.waitForStage(lastExchange)
}

// waitForStage makes later work wait for an exchange, if there is one that overlaps with it.
func (d *Device) waitForStage(s *stage) error {
	if s == nil || s.done == 0 {
		return nil
	}
	return d.driver.WaitEvent(d.stream, s.done, 0)
}

func (p *program) dropReplay() (first error) {
	if p.replay == nil {
		return nil
	}
	for _, s := range p.replay.stages {
		if s.graph != 0 {
			first = cmp.Or(first, p.device.driver.DestroyExec(s.graph))
		}
		if s.done != 0 {
			first = cmp.Or(first, p.device.driver.DestroyEvent(s.done))
		}
	}
	p.replay = nil
	return first
}
