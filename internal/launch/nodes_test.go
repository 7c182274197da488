package launch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/cluster"
	"github.com/syrinx-tts/syrinx/internal/cluster/clustertest"
)

func listen(t *testing.T) (net.Listener, int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// nodes are two launchers, with worker 0 and with workers 1 and 2.
func nodes(t *testing.T, script string) []Job {
	port := clustertest.Port(t)
	jobs := slices.Repeat([]Job{testJob(script, t.TempDir())}, 2)
	for rank := range jobs {
		j := &jobs[rank]
		j.Workers, j.Secret, j.Stdout, j.Stderr = rank+1, "a secret for tests only", io.Discard, io.Discard
		j.Place = cluster.Place{Rank: rank, Nodes: 2, Addr: "127.0.0.1", Port: port}
	}
	return jobs
}

// runNodes gives ctx to the last node only.
func runNodes(t *testing.T, ctx context.Context, jobs []Job) []error {
	errs := make([]error, len(jobs))
	var running sync.WaitGroup
	running.Go(func() { errs[0] = Run(context.Background(), jobs[0]) })
	errs[1] = Run(ctx, jobs[1])
	running.Wait()
	if anyAlive(jobs[0].Args[2]) {
		t.Error("a worker outlived Run")
	}
	return errs
}

func TestNodesFormOneGroup(t *testing.T) {
	t.Parallel()
	jobs := nodes(t, "describe:all")
	var stdout bytes.Buffer
	jobs[0].Stdout = &stdout
	mustMatch(t, runNodes(t, t.Context(), jobs), `\[<nil> <nil>\]`)
	mustMatch(t, &stdout, `\[0/3 .* 1/3 .* 2/3 .*`)
}

func TestEveryNodeHearsTheFirstCause(t *testing.T) {
	for script, want := range map[string]string{
		"fail:0":   `worker 0: disk full`,
		"fail:2":   `worker 2 on node 1: disk full`,
		"die:1":    `worker 1 on node 1 was killed by SIGKILL.*Giving up.*`,
		"freeze:2": `worker 2 on node 1 \(step 7, training\) is frozen.*`,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			jobs := nodes(t, script)
			for i := range jobs {
				if jobs[i].MaxRestarts = 1; script == "freeze:2" {
					jobs[i].MaxRestarts, jobs[i].Timeout = 0, testTimeout
				}
			}
			for _, err := range runNodes(t, t.Context(), jobs) {
				mustMatch(t, err, want)
			}
		})
	}
}

func TestANodeThatCannotStartEndsTheRun(t *testing.T) {
	for rank, want := range []string{`cannot start worker 0: .*`, `(node 1: )?cannot start worker 1: .*`} {
		jobs := nodes(t, "train")
		jobs[rank].Path = t.TempDir()
		for _, err := range runNodes(t, t.Context(), jobs) {
			mustMatch(t, err, want)
		}
	}
}

// onceTraining calls f when all workers have joined.
func onceTraining(t *testing.T, jobs []Job, f func()) {
	for rank := range testWorkers {
		pidOf(t, jobs[0].Args[2], rank)
	}
	f()
}

func TestStoppingOneNodeStopsAllAtOneStep(t *testing.T) {
	t.Parallel()
	jobs := nodes(t, "train")
	ctx, cancel := context.WithCancel(t.Context())
	go onceTraining(t, jobs, cancel)
	mustMatch(t, runNodes(t, ctx, jobs), `\[interrupted interrupted\]`)
	mustHaveSaved(t, jobs[0].Args[2], testWorkers)
}

// cable forwards connections to a port. Cutting it silences those that are open.
type cable struct{ cuts atomic.Int32 }

func (c *cable) serve(listener net.Listener, port int) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			near.Close()
			continue
		}
		go c.carry(near, far)
		go c.carry(far, near)
	}
}

func (c *cable) carry(to, from net.Conn) {
	before, buffer := c.cuts.Load(), make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if whole := c.cuts.Load() == before; whole && err != nil {
			to.Close()
		} else if whole {
			to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

func TestNodesMeetAgainAfterLosingContact(t *testing.T) {
	t.Parallel()
	jobs, c := nodes(t, "watched"), new(cable)
	listener, port := listen(t)
	go c.serve(listener, jobs[0].Place.Port)
	jobs[1].Place.Port = port
	var said [2]strings.Builder
	for i := range jobs {
		jobs[i].MaxRestarts, jobs[i].Stderr = 1, &said[i]
	}
	ctx, cancel := context.WithCancel(t.Context())
	go onceTraining(t, jobs, func() {
		defer cancel()
		dir := jobs[0].Args[2]
		before := pidOf(t, dir, 2)
		c.cuts.Add(1)
		eventually(t, "worker 2 is restarted", func() bool { return pidOf(t, dir, 2) != before })
	})
	mustMatch(t, runNodes(t, ctx, jobs), `\[interrupted interrupted\]`)
	mustMatch(t, &said[0], `.*lost contact with node 1: nothing has been heard from it for 3s; it ran worker 1 on node 1.*Restarting.*`)
	mustMatch(t, &said[1], `.*lost contact with node 0: .*Joining the run again.*`)
	mustHaveSaved(t, jobs[0].Args[2], testWorkers)
}
