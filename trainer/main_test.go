package trainer

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// asProgram makes the test binary a user's program that trains the toy.
const asProgram = "SYRINX_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		Main(toyScript)
	}
	os.Exit(m.Run())
}

// launched returns the output and the outcome of three steps on three impatiently watched workers.
func launched(t *testing.T, setting string) string {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "--config", "/dev/stdin", "--set", setting, "--steps", "3",
		"--out", filepath.Join(t.TempDir(), "run"), "--device", "cpu", "--workers", "3", "--stall_timeout", "3s", "--max_restarts", "0")
	cmd.Stdin, cmd.Env = strings.NewReader(`{"global_batch_size": 4}`), append(os.Environ(), asProgram+"=1")
	output, err := cmd.CombinedOutput()
	return fmt.Sprint(string(output), err)
}

func TestStuckIsToldFromSlow(t *testing.T) {
	for setting, want := range map[string]string{
		"test_time=5": "run\n<nil>",
		"hang_at=2":   "no progress for 3s: worker 2 (step 2, loading a batch); worker 0, worker 1 (step 2, training, waiting for other workers)",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			if got := launched(t, setting); !strings.Contains(got, want) {
				t.Errorf("want %q in:\n%s", want, got)
			}
		})
	}
}

// stopAt runs two workers, and sends SIGTERM when they print a line that begins so.
func stopAt(t *testing.T, line, config string, flags ...string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(flags, "--config", "/dev/stdin", "--steps", "99", "--device", "cpu", "--workers", "2")...)
	cmd.Stdin, cmd.Env = strings.NewReader(config), append(os.Environ(), asProgram+"=1")
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), line) {
			check(t, cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	expectError(t, cmd.Wait(), "exit status 130")
}

func TestAStopWaitsForNoSamplesAndSaysHowToGoOn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my run")
	stopAt(t, "eval at step 3", `{"global_batch_size": 4, "test_time": 3600}`, "--out", dir)
	saved(t, dir, 3)
	expectLogged(t, dir, "Stopped at step 3.")
	expectLogged(t, dir, " --continue_path '"+dir+"' --steps 99 --workers 2 --device cpu\n")
}

func TestAStopBeforeTrainingSaysWhereTheRunStands(t *testing.T) {
	const dawdling = `{"global_batch_size": 4, "dawdle": true}`
	dir := t.TempDir()
	stopAt(t, "Run folder", dawdling, "--out", dir)
	expectLogged(t, dir, "Stopped before the first checkpoint")

	stopAt(t, "eval at step 3", `{"global_batch_size": 4, "test_time": 3600}`, "--out", dir)
	check(t, os.Remove(filepath.Join(dir, "train.log")))
	stopAt(t, "Run folder", dawdling, "--continue_path", dir)
	expectLogged(t, dir, "To go on: ")
}
