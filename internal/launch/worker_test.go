package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/syrinx-tts/syrinx/internal/collective"
)

// TestMain lets the test binary be a launcher or a worker, given the
// arguments ROLE SCRIPT DIR.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || strings.HasPrefix(os.Args[1], "-") {
		os.Exit(m.Run())
	}
	role, script, dir := os.Args[1], os.Args[2], os.Args[3]
	var err error
	if role == "launcher" {
		err = Run(context.Background(), testJob(script, dir))
	} else {
		err = work(script, dir)
	}
	if err != nil {
		if !Report(err) {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(1)
	}
}

const testWorkers = 3

func testJob(script, dir string) Job {
	job := Job{Path: os.Args[0], Args: []string{"worker", script, dir}, Workers: testWorkers}
	if script == "watched" {
		job.Timeout = testTimeout
	}
	return job
}

// work runs a script, which is a word and the rank that it singles out.
func work(script, dir string) error {
	name, target, _ := strings.Cut(script, ":")
	rank := 0
	if IsWorker() {
		rank = launcher.Rank
	}
	chosen := target == strconv.Itoa(rank) || target == "all"
	if chosen && beforeJoin[name] != nil {
		announce(dir, rank)
		if target == "all" {
			awaitAll(dir)
		}
		return beforeJoin[name]()
	}
	w, err := Join()
	if err != nil {
		return err
	}
	announce(dir, rank)
	if chosen {
		if err := w.AllSum([]float32{0}); err != nil {
			return err
		}
		return afterJoin[name](w)
	}
	return train(w, dir)
}

var beforeJoin = map[string]func() error{
	"absent":     func() error { time.Sleep(time.Hour); return nil },
	"unrelated":  func() error { return nil },
	"bad-config": func() error { return errors.New("config.json:3: unknown key") },
}

var afterJoin = map[string]func(*Worker) error{
	"describe": describeWorker,
	"leave":    func(*Worker) error { return nil },
	"fail":     func(*Worker) error { return errors.New("disk full") },
	"panic":    func(*Worker) error { panic("index out of range") },
	"deaf":     func(*Worker) error { time.Sleep(time.Hour); return nil },
	"prepare":  func(w *Worker) error { <-w.Context().Done(); return fmt.Errorf("features: %w", w.Context().Err()) },
	"die":      func(*Worker) error { return raise(syscall.SIGKILL) },
	"segfault": func(*Worker) error { return raise(syscall.SIGSEGV) },
	"nccl":     func(*Worker) error { return collective.Transient(errors.New("NCCL failed")) },
	"fallout": func(w *Worker) error {
		if w.Rank() > 0 {
			return collective.Transient(errors.New("NCCL failed"))
		}
		time.Sleep(settleTime / 10)
		return errors.New("disk full")
	},
	"freeze": func(*Worker) error {
		At(7, Training)
		time.Sleep(testTimeout / 3)
		return raise(syscall.SIGSTOP)
	},
	"stuck": func(*Worker) error { At(7, Loading); time.Sleep(time.Hour); return nil },
	"spin":  func(*Worker) error { At(7, Training); compute(time.Hour); return nil }, // as a wait for a GPU does
	"compute": func(w *Worker) error {
		At(7, Evaluating)
		compute(testTimeout * 3 / 2)
		return stopAll(w)
	},
	"sample": func(w *Worker) error {
		At(7, Sampling)
		time.Sleep(testTimeout * 3 / 2)
		return stopAll(w)
	},
	"fail-late": func(w *Worker) error {
		w.Close()
		time.Sleep(settleTime / 10)
		return errors.New("disk full")
	},
	"exit": func(*Worker) error {
		for i := range 100 {
			fmt.Fprintf(os.Stderr, "line %d\n", i)
		}
		fmt.Fprint(os.Stderr, "unfinished")
		os.Exit(7)
		return nil
	},
	"spawn": func(*Worker) error {
		check := `test -z "$` + assignmentVariable + `" && ! test -e /dev/fd/4 && ! test -e /dev/fd/5`
		return exec.Command("sh", "-c", check).Run()
	},
}

func raise(signal syscall.Signal) error {
	syscall.Kill(os.Getpid(), signal)
	time.Sleep(time.Hour)
	return nil
}

// compute uses about a fifth of a core.
func compute(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(40 * time.Millisecond) {
		for start := processorTime(); processorTime()-start < 10*time.Millisecond; {
		}
	}
}

// stopAll ends the train of the other workers.
func stopAll(w *Worker) error { return w.AllSum([]float32{1}) }

func describeWorker(w *Worker) error {
	stdout, err := os.Stdout.Stat()
	if err != nil {
		return err
	}
	all, err := w.AllGather(fmt.Appendf(nil, "%d/%d threads=%d gpu=%d of %q child=%v",
		w.Rank(), w.Size(), w.Threads, w.GPU, os.Getenv(visibleVariable), os.Getppid()))
	fmt.Printf("%s file=%v\n", all, stdout.Mode().IsRegular())
	fmt.Fprintln(os.Stderr, "a warning")
	return err
}

// train steps until the workers agree to stop, and then saves the step.
func train(w *Worker, dir string) error {
	for step := 0; ; step++ {
		votes := []float32{0}
		if w.StopRequested() {
			votes[0] = 1
		}
		if err := w.AllSum(votes); err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
		if votes[0] > 0 {
			fmt.Println("saving")
			return os.WriteFile(workerFile(dir, "saved", w.Rank()), []byte(strconv.Itoa(step)), 0o600)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func workerFile(dir, kind string, rank int) string {
	return filepath.Join(dir, kind+strconv.Itoa(rank))
}

// announce writes the process's id to a file that stays locked while it
// lives. Unlike a signal, the lock tells a live process from an unreaped one.
func announce(dir string, rank int) {
	fd, err := syscall.Open(workerFile(dir, "pid", rank), syscall.O_CREAT|syscall.O_TRUNC|syscall.O_WRONLY|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		panic(err)
	}
	syscall.Flock(fd, syscall.LOCK_EX)
	syscall.Write(fd, []byte(strconv.Itoa(os.Getpid())))
}

// awaitAll keeps a quick worker's failure from getting a slow one killed before it has started.
func awaitAll(dir string) {
	for ; ; time.Sleep(5 * time.Millisecond) {
		if started, _ := filepath.Glob(filepath.Join(dir, "pid*")); len(started) >= testWorkers {
			return
		}
	}
}

// pidOf waits for a worker to announce itself.
func pidOf(t *testing.T, dir string, rank int) (pid int) {
	t.Helper()
	eventually(t, fmt.Sprintf("worker %d starts", rank), func() bool {
		text, _ := os.ReadFile(workerFile(dir, "pid", rank))
		pid, _ = strconv.Atoi(string(text))
		return pid > 0
	})
	return pid
}

func anyAlive(dir string) bool {
	for rank := range testWorkers {
		if file, err := os.Open(workerFile(dir, "pid", rank)); err == nil {
			err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
			file.Close()
			if err != nil {
				return true
			}
		}
	}
	return false
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
