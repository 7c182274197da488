package cpu

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/syrinx-tts/syrinx/internal/ints"
)

// job is work that falls into independent tasks. No result depends on which worker runs which.
type job interface {
	tasks() int
	run(w *worker, task int)
}

// runAll does a whole job on one worker.
func (w *worker) runAll(j job) {
	for task := range j.tasks() {
		j.run(w, task)
	}
}

// pool runs jobs on the calling goroutine, which is worker 0, and one goroutine per further worker.
type pool struct {
	workers []*worker
	shares  []share
	job     job
	pending atomic.Int64 // tasks of the job that have not finished
	started atomic.Int64 // jobs so far
	stopped atomic.Bool
}

// share holds the tasks set aside for one worker. Giving it the same part of each job keeps its
// rows in its own cache; others take from the far end once they run out.
type share struct {
	bounds atomic.Uint64 // first<<32 | end
	asleep atomic.Bool
	wake   chan struct{}
	_      [104]byte // keeps neighbours off this pair of cache lines
}

// spinTime is how long a worker polls before it sleeps. It bridges the serial steps between two
// jobs, since waking a thread takes longer than most of them.
const spinTime = 150 * time.Microsecond

func newPool(workers []*worker) *pool {
	p := &pool{workers: workers, shares: make([]share, len(workers))}
	for i := range p.shares {
		p.shares[i].wake = make(chan struct{}, 1)
	}
	for i := 1; i < len(workers); i++ {
		go p.serve(i)
	}
	return p
}

// run returns when every task of j is done.
func (p *pool) run(j job) {
	n, count := j.tasks(), len(p.workers)
	if n <= 1 || count == 1 {
		p.workers[0].runAll(j)
		return
	}
	p.job = j
	p.pending.Store(int64(n))
	for i := range p.shares {
		p.shares[i].bounds.Store(uint64(ints.CeilDiv(i*n, count))<<32 | uint64(ints.CeilDiv((i+1)*n, count)))
	}
	p.started.Add(1)
	for i := 1; i < min(n, count); i++ {
		p.shares[i].rouse()
	}
	p.work(0)
	p.shares[0].await(func() bool { return p.pending.Load() == 0 })
}

func (p *pool) stop() {
	p.stopped.Store(true)
	p.started.Add(1)
	for i := range p.shares {
		p.shares[i].rouse()
	}
}

func (p *pool) serve(id int) {
	runtime.LockOSThread() // never unlocked: the thread and its floating-point mode end with us
	p.workers[id].kernels.FlushDenormals()
	for seen := int64(0); !p.stopped.Load(); {
		p.shares[id].await(func() bool { return p.started.Load() != seen })
		seen = p.started.Load()
		p.work(id)
	}
}

// work runs tasks until none is left to claim. Only a claim makes p.job safe to read.
func (p *pool) work(id int) {
	done := int64(0)
	for i := range p.shares {
		from := &p.shares[(id+i)%len(p.shares)]
		for task := from.claim(i == 0); task >= 0; task = from.claim(i == 0) {
			p.job.run(p.workers[id], task)
			done++
		}
	}
	if done > 0 && p.pending.Add(-done) == 0 && id != 0 {
		p.shares[0].rouse()
	}
}

// claim takes the first task for the owner or the last for anyone else, or returns -1.
func (s *share) claim(owner bool) int {
	for {
		bounds := s.bounds.Load()
		first, end := int(bounds>>32), int(uint32(bounds))
		switch {
		case first >= end:
			return -1
		case owner && s.bounds.CompareAndSwap(bounds, bounds+1<<32):
			return first
		case !owner && s.bounds.CompareAndSwap(bounds, bounds-1):
			return end - 1
		}
	}
}

// await returns once ready does. Whoever makes it true must call rouse afterwards.
func (s *share) await(ready func() bool) {
	if ready() {
		return
	}
	for start := time.Now(); time.Since(start) < spinTime; {
		if ready() {
			return
		}
	}
	for !ready() {
		s.asleep.Store(true)
		if !ready() {
			<-s.wake
		}
		s.asleep.Store(false)
	}
}

func (s *share) rouse() {
	if s.asleep.Load() {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}
