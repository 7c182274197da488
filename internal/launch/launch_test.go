package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// run runs a job in this process and checks that it leaves no worker.
func run(t *testing.T, ctx context.Context, job Job) (stderr string, err error) {
	t.Helper()
	var text bytes.Buffer
	job.Stderr = &text
	if job.Stdout == nil {
		job.Stdout = io.Discard
	}
	err = Run(ctx, job)
	if anyAlive(job.Args[2]) {
		t.Error("a worker outlived Run")
	}
	return text.String(), err
}

func mustMatch(t *testing.T, got any, pattern string) {
	t.Helper()
	if !regexp.MustCompile(`(?s)^` + pattern + `$`).MatchString(fmt.Sprint(got)) {
		t.Errorf("got %q, want a match for %q", fmt.Sprint(got), pattern)
	}
}

func TestWorkersLearnTheirPlace(t *testing.T) {
	dir := t.TempDir()
	stdout, err := os.Create(filepath.Join(dir, "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	job := testJob("describe:all", dir)
	job.Stdout, job.GPUs = stdout, []string{"2", "0"}
	stderr, err := run(t, t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	// Worker 0 alone writes, and to the file itself, so a terminal would stay one.
	got, _ := os.ReadFile(stdout.Name())
	want := fmt.Sprintf(`[0/3 threads=2 gpu=0 of "2,0" child=%d 1/3 threads=2 gpu=1 of "2,0" child=%[1]d `+
		`2/3 threads=2 gpu=0 of "2,0" child=%[1]d] file=true`+"\n", os.Getpid())
	if string(got) != want {
		t.Errorf("stdout is %q, want %q", got, want)
	}
	mustMatch(t, stderr, `(worker \d: a warning\n){3}`)
}

func TestMostWorkers(t *testing.T) {
	var stdout bytes.Buffer
	job := testJob("describe:all", t.TempDir())
	job.Workers, job.Stdout = MaxWorkers, &stdout
	if _, err := run(t, t.Context(), job); err != nil {
		t.Fatal(err)
	}
	mustMatch(t, &stdout, `\[0/64 .* 63/64 .*`)
}

func TestDefaultNumberOfWorkers(t *testing.T) {
	for want, gpus := range map[string][]string{`\[0/1 threads=\d+ gpu=-1 .*`: nil, `\[0/2 .*`: {"4", "5"}} {
		var stdout bytes.Buffer
		job := testJob("describe:all", t.TempDir())
		job.Workers, job.GPUs, job.Stdout = 0, gpus, &stdout
		if _, err := run(t, t.Context(), job); err != nil {
			t.Fatal(err)
		}
		mustMatch(t, &stdout, want)
	}
	if got := (Job{Workers: 10_000}).threadsEach(); got != 1 {
		t.Errorf("with more workers than cores, each has %d threads", got)
	}
}

// The cases run side by side, so they also show that jobs do not collide.
func TestFirstCauseIsShownOnce(t *testing.T) {
	for script, want := range map[string]string{
		"spawn:all":      `<nil>`,
		"fail:0":         `worker 0: disk full`,
		"fail:2":         `worker 2: disk full`,
		"fail-late:1":    `worker 1: disk full`,
		"fail:all":       `disk full`,
		"bad-config:all": `config.json:3: unknown key`,
		"bad-config:1":   `worker 1: config.json:3: unknown key`,
		"leave:2":        `worker 2 left the run while others were waiting for it`,
		"unrelated:1":    `worker 1 exited with status 0 before joining the run`,
		"exit:1":         `worker 1 exited with status 7; it wrote:\n  line 81\n.*line 99\n  unfinished`,
		"panic:all":      `worker \d exited with status 2; it wrote:\n  panic: index out of range\n.*`,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			stderr, err := run(t, t.Context(), testJob(script, t.TempDir()))
			mustMatch(t, err, want)
			mustMatch(t, stderr, "")
		})
	}
}

func TestWorkerThatNeverJoinsIsNamed(t *testing.T) {
	t.Parallel()
	job := testJob("absent:1", t.TempDir())
	job.Timeout = 3 * time.Second
	_, err := run(t, t.Context(), job)
	mustMatch(t, err, `worker 1 did not join the run within 3s`)
}

func TestJobThatCannotStart(t *testing.T) {
	job := testJob("train", t.TempDir())
	job.Path = filepath.Join(t.TempDir(), "missing")
	_, err := run(t, t.Context(), job)
	mustMatch(t, err, `cannot start worker 0: .*missing: no such file or directory`)
	for _, job.Workers = range []int{-1, MaxWorkers + 1} {
		_, err = run(t, t.Context(), job)
		mustMatch(t, err, `cannot run -?\d+ workers; set --workers .*`)
	}
}

func TestFailedStartEndsEarlierWorkers(t *testing.T) {
	job := testJob("absent:all", t.TempDir())
	job.GPUs = []string{"MIG-a", "MIG-\x00"} // no environment can hold the second
	_, err := run(t, t.Context(), job)
	mustMatch(t, err, `cannot start worker 1: .*`)
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); err != syscall.ECHILD {
		t.Errorf("a child remains: wait gave %v", err)
	}
}

func TestEndOfContextIsAStopRequest(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	if _, err := run(t, ctx, testJob("train", dir)); !errors.Is(err, ErrInterrupted) {
		t.Errorf("got %v, want ErrInterrupted", err)
	}
	mustHaveSaved(t, dir, testWorkers)

	job := testJob("deaf:all", t.TempDir())
	job.StopTimeout = 100 * time.Millisecond
	_, err := run(t, ctx, job)
	mustMatch(t, err, `worker 0, worker 1, worker 2 did not stop within 100ms .*`)
}

func mustHaveSaved(t *testing.T, dir string, workers int) {
	t.Helper()
	first, _ := os.ReadFile(workerFile(dir, "saved", 0))
	for rank := range workers {
		if step, err := os.ReadFile(workerFile(dir, "saved", rank)); err != nil || !bytes.Equal(step, first) {
			t.Errorf("worker %d saved step %q (%v), and worker 0 step %q", rank, step, err, first)
		}
	}
}

// program is the test binary at work in a process group of its own.
type program struct {
	*exec.Cmd
	dir     string
	workers []int // their process ids
	stderr  strings.Builder
}

func start(t *testing.T, role, script string, workers int) *program {
	t.Helper()
	p := &program{dir: t.TempDir()}
	p.Cmd = exec.CommandContext(t.Context(), os.Args[0], role, script, p.dir)
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.Stderr = &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	for rank := range workers {
		p.workers = append(p.workers, pidOf(t, p.dir, rank))
	}
	return p
}

// mustFail waits for the launcher, and checks what it printed and that no worker remains.
func (p *program) mustFail(t *testing.T, stderr string) {
	t.Helper()
	if p.Wait() == nil {
		t.Error("the exit status is 0")
	}
	mustMatch(t, &p.stderr, stderr)
	eventually(t, "every worker has ended", func() bool { return !anyAlive(p.dir) })
}

func TestKilledWorkerEndsTheJob(t *testing.T) {
	for _, script := range []string{"train", "deaf:all"} {
		for rank := range testWorkers {
			t.Run(fmt.Sprint(script, rank), func(t *testing.T) {
				t.Parallel()
				p := start(t, "launcher", script, testWorkers)
				syscall.Kill(p.workers[rank], syscall.SIGKILL)
				p.mustFail(t, fmt.Sprintf(`worker %d was killed by SIGKILL[^\n]*\n`, rank))
			})
		}
	}
}

func TestKilledLauncherLeavesNoWorker(t *testing.T) {
	for _, script := range []string{"train", "deaf:all", "absent:all"} {
		p := start(t, "launcher", script, testWorkers)
		p.Process.Kill()
		p.mustFail(t, "")
	}
}

// Behind a shell a worker is no direct child, so, as on macOS, only its
// control socket tells it that the launcher is gone.
func TestWorkerEndsWithItsControlSocket(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := t.TempDir()
	job := Job{
		Path: "sh", Args: []string{"-c", `"$@"; exit`, "sh", os.Args[0], "worker", "absent:all", dir},
		Stderr: new(bytes.Buffer), StopTimeout: time.Millisecond,
	}
	done := make(chan error)
	go func() { done <- Run(ctx, job) }()
	pidOf(t, dir, 0)
	cancel()
	mustMatch(t, <-done, `worker 0 did not stop .*`)
	eventually(t, "the worker has ended", func() bool { return !anyAlive(dir) })
}

const stoppedCleanly = `Stopping\.[^\n]*\ninterrupted\n`

func TestFirstSignalSavesAndStops(t *testing.T) {
	for name, send := range map[string]func(*program){
		"SIGINT":     func(p *program) { p.Process.Signal(syscall.SIGINT) },
		"SIGTERM":    func(p *program) { p.Process.Signal(syscall.SIGTERM) },
		"Ctrl-C":     func(p *program) { syscall.Kill(-p.Process.Pid, syscall.SIGINT) },
		"one worker": func(p *program) { syscall.Kill(p.workers[1], syscall.SIGTERM) },
		"timeout": func(p *program) {
			p.Process.Signal(syscall.SIGTERM)
			syscall.Kill(-p.Process.Pid, syscall.SIGTERM)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, "launcher", "train", testWorkers)
			send(p)
			p.Wait()
			mustMatch(t, &p.stderr, stoppedCleanly)
			mustHaveSaved(t, p.dir, testWorkers)
		})
	}
}

func TestRunSavesThoughItsOutputIsClosed(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "launcher", "train", dir)
	cmd.Stdout, cmd.Stderr = writer, writer
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	pidOf(t, dir, 0)
	cmd.Process.Signal(syscall.SIGINT)
	cmd.Wait()
	mustHaveSaved(t, dir, testWorkers)
}

func TestCtrlCBeforeTrainingBlamesNoWorker(t *testing.T) {
	for _, script := range []string{"absent:all", "absent:1", "prepare:all", "prepare:0"} {
		p := start(t, "launcher", script, testWorkers)
		syscall.Kill(-p.Process.Pid, syscall.SIGTERM)
		p.mustFail(t, stoppedCleanly)
	}
}

// The launcher may see Ctrl-C end such a worker before it hears the signal itself.
func TestAStopSignalToAWorkerThatHasYetToJoinStopsTheRun(t *testing.T) {
	p := start(t, "launcher", "absent:1", testWorkers)
	syscall.Kill(p.workers[1], syscall.SIGTERM)
	p.mustFail(t, stoppedCleanly)
}

// insist signals a program until its workers have ended.
func (p *program) insist(t *testing.T) {
	t.Helper()
	eventually(t, "a second signal takes effect", func() bool {
		p.Process.Signal(syscall.SIGTERM)
		time.Sleep(100 * time.Millisecond)
		return !anyAlive(p.dir)
	})
}

func TestSecondSignalKills(t *testing.T) {
	t.Parallel()
	p := start(t, "launcher", "deaf:all", testWorkers)
	p.insist(t)
	p.mustFail(t, `Stopping\.[^\n]*\ninterrupted again: [^\n]*\n`)
}

func TestSignalsWithoutALauncher(t *testing.T) {
	t.Parallel()
	p := start(t, "worker", "train", 1)
	p.Process.Signal(syscall.SIGINT)
	if err := p.Wait(); err != nil {
		t.Error(err)
	}
	mustHaveSaved(t, p.dir, 1)

	p = start(t, "worker", "deaf:all", 1)
	p.insist(t)
	p.mustFail(t, "")
}

func TestStrayAssignmentIsExplained(t *testing.T) {
	for value, want := range map[string]string{"1": `.*unset it\n`, `{"Workers":2}`: `.*sockets did not reach.*`} {
		cmd := exec.Command(os.Args[0], "worker", "train", t.TempDir())
		cmd.Env = append(os.Environ(), assignmentVariable+"="+value)
		output, _ := cmd.CombinedOutput()
		mustMatch(t, string(output), "cannot join the run: "+want)
	}
}

func TestStderrIsRelayedOnceOutlived(t *testing.T) {
	var log stderrLog
	fmt.Fprint(&log, "one\r\ntw")
	mustMatch(t, log.release(), `\[\]`)
	fmt.Fprint(&log, "o\nthree")
	mustMatch(t, log.release(), `\[one\]`)
	mustMatch(t, log.rest(), `\[two three\]`)
	mustMatch(t, log.lastWords(), `\[one two three\]`)
}
