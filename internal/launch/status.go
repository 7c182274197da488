package launch

import (
	"fmt"
	"sync"
	"syscall"
	"time"
)

// Phase is a kind of work, as an error message names it.
type Phase string

// The phases of a worker.
const (
	Starting   Phase = "starting"
	Preparing  Phase = "preparing data"
	Compiling  Phase = "compiling"
	Loading    Phase = "loading a batch"
	Training   Phase = "training"
	Evaluating Phase = "evaluating"
	Sampling   Phase = "making test samples"
	Logging    Phase = "writing the log"
	Saving     Phase = "saving"
)

// onDevice reports whether the phase is spent waiting for the device.
func (p Phase) onDevice() bool { return p == Training || p == Evaluating }

// mayIdle reports whether the phase can rightly wait long for a disk, a terminal or another program.
func (p Phase) mayIdle() bool { return !p.onDevice() && p != Loading }

// status is what a worker is doing.
type status struct {
	Step    int
	Phase   Phase
	Waiting bool // for other workers
	Moves   int  // grows as long as it makes progress
}

func (s status) String() string {
	text := fmt.Sprintf("step %d, %s", s.Step, s.Phase)
	if s.Waiting {
		text += ", waiting for other workers"
	}
	return text
}

// current is this process's status.
var current = struct {
	sync.Mutex
	status
}{Phase: Starting}

// At tells the launcher, if there is one, that the worker has moved on.
func At(step int, phase Phase) {
	current.Lock()
	defer current.Unlock()
	current.Step, current.Phase = step, phase
	current.Moves++
}

// During is At for a part of a step. Calling end goes back to the phase before.
func During(phase Phase) (end func()) {
	before := currentStatus()
	At(before.Step, phase)
	return func() { At(before.Step, before.Phase) }
}

func currentStatus() status {
	current.Lock()
	defer current.Unlock()
	return current.status
}

// beatInterval is the time between signs of life, and between checks of them.
func beatInterval(timeout time.Duration) time.Duration {
	return min(max(timeout/20, time.Millisecond), time.Second)
}

// sendBeats reports the worker's status for as long as it lives.
//
// Using the processor counts as progress, so that no computation is too slow.
// Waiting for a GPU does not, although the driver spins meanwhile.
func (l *launcherLink) sendBeats() {
	const leastShare = 50 // an idle process uses far less than 1/50 of a core
	bursts, counted := 0, processorTime()
	for range time.Tick(beatInterval(l.Timeout)) {
		s, used := currentStatus(), processorTime()
		s.Waiting = l.waiting()
		if s.Waiting || l.GPU != NoGPU && s.Phase.onDevice() {
			counted = used
		} else if used-counted > l.Timeout/leastShare {
			bursts, counted = bursts+1, used
		}
		s.Moves += bursts
		l.send(message{Kind: alive, Status: s})
	}
}

// processorTime includes that of the programs which this one has run.
func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		syscall.Getrusage(who, &usage) // fails only for another who
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
