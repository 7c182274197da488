package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/syrinx-tts/syrinx/internal/collective"
)

// outcome returns the attempt's first cause of failure, once it is over. The
// cause is transient if a restart may cure it.
func (s *supervisor) outcome() error {
	if s.undead != nil {
		return s.undead
	}
	if !s.leads() {
		if s.verdict != nil {
			return s.verdict.err()
		}
		return cmp.Or(s.aborted, collective.Transient(errors.New("lost contact with node 0")))
	}
	// An effect may be heard of before its cause. SIGKILL comes from outside, so it
	// is never an effect, whereas any worker's end makes the others' NCCL fail.
	for _, isCause := range []func(*member) bool{(*member).wasKilled, (*member).failedByItself} {
		if first := slices.IndexFunc(s.failures, isCause); first >= 0 {
			return s.describe(s.failures[first])
		}
	}
	switch first := slices.IndexFunc(s.failures, func(m *member) bool { return m.report.Transient }); {
	case s.aborted != nil:
		return s.aborted
	case first >= 0:
		return s.describe(s.failures[first])
	case s.stopping():
		return ErrInterrupted
	case len(s.failures) > 0:
		return s.describeLeaving()
	}
	return nil
}

// wasKilled reports whether SIGKILL ended the worker before it had anything to report.
func (m *member) wasKilled() bool { return m.report.Kind == "" && m.end.Signal == syscall.SIGKILL }

// wasInterrupted reports whether a stop signal ended the worker, as it does one that has yet to join.
func (m *member) wasInterrupted() bool { return slices.Contains(stopSignals, os.Signal(m.end.Signal)) }

// failedByItself tells a failure from the effects of another failure or of Ctrl-C.
func (m *member) failedByItself() bool {
	if m.report.Kind != "" {
		return m.report.Kind == failed && !m.report.Transient
	}
	return !m.wasInterrupted()
}

func (s *supervisor) describe(cause *member) error {
	if cause.report.Kind == "" {
		return cause.crash()
	}
	if slices.ContainsFunc(s.members, func(m *member) bool { return m.report.Text != cause.report.Text }) {
		return fmt.Errorf("%v: %w", cause, cause.report.err())
	}
	return cause.report.err()
}

// crash describes the end of a worker that reported no error.
func (m *member) crash() error {
	var what string
	switch end := m.end; {
	case m.wasKilled():
		what = "was killed by SIGKILL, which is also how the system ends a process when memory runs out"
	case end.Signal > 0:
		what = fmt.Sprintf("was ended by signal %d (%v)", end.Signal, end.Signal)
	case !m.joined:
		what = fmt.Sprintf("exited with status %d before joining the run", end.Code)
	default:
		what = fmt.Sprintf("exited with status %d", end.Code)
	}
	if m.status.Step > 0 {
		what += fmt.Sprintf(" (last heard at %v)", m.status)
	}
	words := m.end.Words
	if len(words) > 0 {
		what += "; it wrote:\n  " + strings.Join(words, "\n  ")
	}
	err := fmt.Errorf("%v %s", m, what)
	// A run repeats itself exactly, and so would a panic or a call of os.Exit.
	if m.end.Signal > 0 || len(words) > 0 && opensCrashReport(words[0]) && !strings.HasPrefix(words[0], "panic: ") {
		return collective.Transient(err)
	}
	return err
}

// describeLeaving follows reports of lost peers back to a worker that made none.
// If there is none, it is the network that failed.
func (s *supervisor) describeLeaving() error {
	m := s.failures[0]
	for range s.members {
		if m.report.Kind != lostPeer {
			return fmt.Errorf("%v left the run while others were waiting for it", m)
		}
		m = s.member(m.report.Peer)
	}
	return collective.Transient(fmt.Errorf("the connection between %v and worker %d broke", m, m.report.Peer))
}
