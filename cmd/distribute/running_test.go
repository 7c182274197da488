package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/syrinx-tts/syrinx/internal/command/commandtest"
)

// patience bounds every wait, for a machine that is very busy.
const patience = 5 * time.Minute

// running is a command at work in a process group of its own.
type running struct {
	commandtest.Folder
	cmd    *exec.Cmd
	said   string // the file that takes its output
	exited chan struct{}
}

// start runs distribute, with dir as its run folder.
func start(t *testing.T, dir string, flags ...string) *running {
	return startCommand(t, dir, commandtest.Command("distribute", append(slices.Clone(flags), "--out", dir)...))
}

func startCommand(t *testing.T, dir string, cmd *exec.Cmd) *running {
	r := &running{commandtest.Folder{T: t, Dir: dir}, cmd, filepath.Join(t.TempDir(), "output"), make(chan struct{})}
	output, err := os.Create(r.said)
	check(t, err)
	defer output.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	go func() {
		cmd.Wait()
		close(r.exited)
	}()
	t.Cleanup(func() {
		if !r.ended() {
			syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			<-r.exited
		}
	})
	return r
}

func (r *running) output() string {
	content, err := os.ReadFile(r.said)
	check(r.T, err)
	return string(content)
}

func (r *running) ended() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}

// until waits for a condition, and returns false if the command ends first.
func (r *running) until(holds func() bool) bool {
	r.T.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if r.ended() {
			return false
		}
		if time.Now().After(deadline) {
			r.T.Fatalf("gave up waiting:\n%s", r.output())
		}
	}
	return true
}

// hasTaken is the condition that metrics.jsonl has a step.
func (r *running) hasTaken(step int) func() bool {
	return func() bool {
		content, _ := os.ReadFile(filepath.Join(r.Dir, "metrics.jsonl"))
		return strings.Contains(string(content), fmt.Sprintf(`"step":%d,`, step))
	}
}

func (r *running) reach(step int) {
	r.T.Helper()
	if !r.until(r.hasTaken(step)) {
		r.T.Fatalf("the run ended before step %d:\n%s", step, r.output())
	}
}

// resume waits until restarted workers are ready to train. An earlier line will not do: the first worker
// prints it while the others may still be preparing, and a stop then ends the run with nothing new to save.
func (r *running) resume() {
	r.T.Helper()
	if !r.until(func() bool { return strings.Count(r.output(), "The largest step") > 1 }) {
		r.T.Fatalf("the workers were not restarted:\n%s", r.output())
	}
}

// workers returns the live processes of the command's group besides itself, oldest first.
func (r *running) workers() (pids []int) {
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "pgid=", "-o", "stat=").Output()
	check(r.T, err)
	for line := range strings.Lines(string(table)) {
		var pid, group int
		var state string
		if fmt.Sscan(line, &pid, &group, &state); group == r.cmd.Process.Pid && pid != group && !strings.HasPrefix(state, "Z") {
			pids = append(pids, pid)
		}
	}
	// Process ids wrap around, so count from the launcher's.
	age := func(pid int) uint32 { return uint32(pid - r.cmd.Process.Pid) }
	slices.SortFunc(pids, func(a, b int) int { return int(age(a)) - int(age(b)) })
	return pids
}

// wait returns the exit status, and the processes that outlive the command by some seconds.
func (r *running) wait() (status int, left []int) {
	r.T.Helper()
	r.until(r.ended)
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if left = r.workers(); len(left) == 0 || time.Now().After(deadline) {
			return r.cmd.ProcessState.ExitCode(), left
		}
	}
}

// endsWith checks the exit status, the output, and that no process is left.
func (r *running) endsWith(want int, parts ...string) {
	r.T.Helper()
	status, left := r.wait()
	if status != want || len(left) > 0 || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(r.output(), p) }) {
		r.T.Fatalf("want status %d and %q; got %d, the processes %v left, and:\n%s", want, parts, status, left, r.output())
	}
}

// equal reports whether two runs have the same tensors at a step, and the same metrics.
func equal(a, b commandtest.Folder, step int) bool {
	return reflect.DeepEqual(a.Tensors(step), b.Tensors(step)) &&
		reflect.DeepEqual(a.Rows("train"), b.Rows("train")) && reflect.DeepEqual(a.Rows("eval"), b.Rows("eval"))
}

// finishAlike interrupts an endless run, and compares it with an unbroken one of as many steps.
func (r *running) finishAlike(flags []string, workers int) {
	r.T.Helper()
	check(r.T, r.cmd.Process.Signal(os.Interrupt))
	r.endsWith(130, "--continue_path")
	last := len(r.Rows("train"))
	whole := commandtest.Train(r.T, flags, workers, last)
	if !reflect.DeepEqual(r.Tensors(last), whole.Tensors(last)) || !reflect.DeepEqual(r.Rows("train"), whole.Rows("train")) {
		r.T.Error("the weights or the metrics differ from those of an unbroken run")
	}
}
