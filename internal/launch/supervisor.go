package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/syrinx-tts/syrinx/internal/cluster"
	"github.com/syrinx-tts/syrinx/internal/collective"
)

const (
	// settleTime is how long, after a failure, the other workers may take to
	// report and close their files before they are killed.
	settleTime = time.Second
	// relayInterval is the least time for which a line of stderr is held back.
	relayInterval = 500 * time.Millisecond
)

// afterEchoes fires once a further signal can be taken as meant. Tools such
// as timeout send one signal twice: to the process and to its group.
func afterEchoes() <-chan time.Time { return time.After(300 * time.Millisecond) }

// member is the supervisor's view of a worker.
type member struct {
	rank    int
	process *process // if it runs here
	link    *link    // if it runs on another node

	joined, exited bool
	status         status
	silent         time.Duration
	report         message // what Report sent, if anything
	end            ending
}

func newMember(rank int, p *process, l *link) *member {
	return &member{rank: rank, process: p, link: l, status: status{Phase: Starting}}
}

func (m *member) String() string {
	if m.link != nil {
		return fmt.Sprintf("worker %d on node %d", m.rank, m.link.node)
	}
	return fmt.Sprint("worker ", m.rank)
}

// supervisor follows one attempt at a job, from a single goroutine.
type supervisor struct {
	job     Job
	round   *cluster.Round
	members []*member // this node's workers and, on node 0, all the others
	links   []*link
	news    chan message
	done    chan struct{} // closed when nobody reads news any more

	failures []*member // in the order in which they became known
	aborted  error     // why the launcher itself ended the attempt
	killed   bool      // later news only describes the killing
	undead   error     // why the killing was given up
	verdict  *message  // from node 0

	// The time since the start, since any worker's progress, and since the killing.
	age, quiet, dying time.Duration
	// Each is nil until its wait begins.
	settled, stopExpired, echoesOver <-chan time.Time
}

func newSupervisor(job Job, round *cluster.Round) *supervisor {
	return &supervisor{job: job, round: round, news: make(chan message, 4*round.Size()), done: make(chan struct{})}
}

func (s *supervisor) post(m message) {
	select {
	case s.news <- m:
	case <-s.done:
	}
}

// start starts this node's workers, each with its row of sockets.
func (s *supervisor) start(sockets collective.Sockets) error {
	// A worker notices a peer's end only once no other copy of its sockets is open.
	defer sockets.Close()
	first, _ := s.round.Workers(s.job.Place.Rank)
	for i, peers := range sockets {
		p, err := startProcess(s.job, seat{local: i, rank: first + i, size: s.round.Size()}, peers, s.post)
		if err != nil {
			return fmt.Errorf("cannot start worker %d: %w", first+i, err)
		}
		s.members = slices.Insert(s.members, i, newMember(first+i, p, nil))
	}
	return nil
}

// over reports whether every worker has exited and, elsewhere than on node 0,
// whether nothing more can be heard from there.
func (s *supervisor) over() bool {
	running := slices.ContainsFunc(s.members, func(m *member) bool { return !m.exited })
	return s.undead != nil || !running && (s.leads() || s.links[0].over)
}

func (s *supervisor) watch(ctx context.Context, signals <-chan os.Signal) {
	defer close(s.done)
	relay, beats := time.Tick(relayInterval), time.Tick(beatInterval(s.job.Timeout))
	cancelled := ctx.Done()
	nextSignalKills := false
	for !s.over() {
		select {
		case m := <-s.news:
			s.receive(m)
		case <-relay:
			s.relay((*stderrLog).release)
		case <-beats:
			s.tellNodes(message{Kind: beat})
			s.checkHealth()
		case <-s.settled:
			s.kill()
		case <-cancelled:
			cancelled = nil
			s.askToStop()
		case <-signals:
			if nextSignalKills {
				s.quit(errors.New("interrupted again: the workers were killed, and work since the last checkpoint is lost"))
			} else if s.echoesOver == nil {
				s.echoesOver = afterEchoes()
				s.askToStop()
			}
		case <-s.echoesOver:
			nextSignalKills = true
		case <-s.stopExpired:
			s.quit(fmt.Errorf("%s did not stop within %v of the request, so the run was killed",
				s.name(func(m *member) bool { return !m.exited }), s.job.StopTimeout))
		}
	}
	s.relay((*stderrLog).rest)
	s.job.print("") // a killed worker leaves its progress bar behind
}

func (s *supervisor) receive(m message) {
	if m.from != nil {
		if m.from.over {
			return
		}
		m.from.silent = 0
	}
	switch m.Kind {
	case stop:
		s.askToStop()
	case beat, kill, verdict, hungUp:
		s.hear(m)
	default:
		s.record(s.member(m.Rank), m)
	}
}

func (s *supervisor) member(rank int) *member {
	return s.members[slices.IndexFunc(s.members, func(m *member) bool { return m.rank == rank })]
}

// record notes news of a worker.
func (s *supervisor) record(w *member, m message) {
	if m.Kind == exited && w.process != nil {
		m.End = w.process.ending()
	}
	if !s.leads() {
		s.tellNodes(m)
	}
	switch w.silent = 0; {
	case m.Kind == alive:
		if m.Status.Moves != w.status.Moves {
			s.quiet = 0
		}
		w.status = m.Status
	case m.Kind == joined:
		w.joined = true
	case m.Kind == exited:
		w.exited, w.end = true, *m.End
		if w.wasInterrupted() { // Ctrl-C may end it before it is heard here
			s.askToStop()
		}
		if w.report.Kind == "" && !(w.joined && w.end.Code == 0) {
			s.noteFailure(w)
		}
	case w.report.Kind == "":
		w.report = m
		if m.Kind != stopped {
			s.noteFailure(w)
		}
	}
}

func (s *supervisor) noteFailure(m *member) {
	if s.killed {
		return
	}
	if len(s.failures) == 0 && s.leads() {
		s.settled = time.After(settleTime)
	}
	s.failures = append(s.failures, m)
}

// name lists the chosen workers, as in "worker 1, worker 3".
func (s *supervisor) name(chosen func(*member) bool) string {
	var names []string
	for _, m := range s.members {
		if chosen(m) {
			names = append(names, m.String())
		}
	}
	return strings.Join(names, ", ")
}

// local returns the workers that run on this node.
func (s *supervisor) local() []*member {
	return slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return m.process == nil })
}

func (s *supervisor) stopping() bool { return s.stopExpired != nil }

func (s *supervisor) askToStop() {
	if s.stopping() {
		return
	}
	s.stopExpired = time.After(s.job.StopTimeout)
	s.job.print("Stopping. Interrupt again to stop at once, without saving.\n")
	s.tellNodes(message{Kind: stop})
	for _, m := range s.local() {
		go m.process.send(message{Kind: stop})
	}
}

func (s *supervisor) abort(reason error) {
	if !s.killed {
		s.aborted = reason
	}
	s.kill()
}

// quit is abort without waiting for other nodes, which may be out of reach.
func (s *supervisor) quit(reason error) {
	s.abort(reason)
	if s.leads() {
		s.tellNodes(failure(verdict, reason))
	}
	for _, l := range s.links {
		s.lose(l, "")
	}
}

func (s *supervisor) kill() {
	if s.killed {
		return
	}
	s.killed = true
	if s.leads() || s.aborted != nil {
		s.tellNodes(failure(kill, s.aborted))
	}
	for _, m := range s.local() {
		m.process.cmd.Process.Kill() // fails only if the worker has already ended
	}
}

// relay passes on the workers' stderr, until a failure makes it mere fallout.
func (s *supervisor) relay(take func(*stderrLog) []string) {
	if len(s.failures) > 0 {
		return
	}
	for _, m := range s.local() {
		for _, line := range take(&m.process.stderr) {
			s.job.print(fmt.Sprintf("%v: %s\n", m, line))
		}
	}
}
