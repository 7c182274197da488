package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/cluster/clustertest"
	"github.com/syrinx-tts/syrinx/internal/command/commandtest"
)

const testSecret = "SYRINX_SECRET=a secret for tests only"

func freePort(t *testing.T) string { return fmt.Sprint(clustertest.Port(t)) }

// startNode starts a command that has the secret and these variables.
func startNode(t *testing.T, dir string, cmd *exec.Cmd, variables ...string) *running {
	cmd.Args, cmd.Env = append(cmd.Args, "--out", dir), slices.Concat(os.Environ(), []string{testSecret}, variables)
	return startCommand(t, dir, cmd)
}

// byHand returns the command of one of two nodes on this machine.
func byHand(rank int, port string, flags []string, more ...string) *exec.Cmd {
	place := []string{"--nnodes", "2", "--node_rank", fmt.Sprint(rank), "--master_addr", "127.0.0.1", "--master_port", port}
	return commandtest.Command("distribute", slices.Concat(flags, place, more)...)
}

func TestAKilledWorkerOnAnotherMachineIsRestarted(t *testing.T) {
	flags, dir, port := flagsFor("pwgan", commandtest.Corpus(t), "--set", "save_step=2"), t.TempDir(), freePort(t)
	second := startNode(t, dir, byHand(1, port, flags, "--workers", "2"))
	first := startNode(t, dir, byHand(0, port, flags))
	first.reach(4)
	check(t, syscall.Kill(second.workers()[1], syscall.SIGKILL))
	first.resume()
	first.finishAlike(flags, 3)
	second.endsWith(130, "worker 2 on node 1 was killed")
}

// checkScheduled compares a scheduler's two tasks with two workers of one launcher.
func checkScheduled(t *testing.T, startTasks func(dir string, command []string) []*running) {
	flags := flagsFor("pwgan", commandtest.Corpus(t), "--steps", "4")
	tasks := startTasks(t.TempDir(), append([]string{commandtest.Path("distribute")}, flags...))
	for _, task := range tasks {
		task.endsWith(0)
	}
	if !equal(tasks[0].Folder, commandtest.Train(t, flags, 2, 4), 4) {
		t.Error("the result differs from that of --workers 2")
	}
}

func TestSchedulersVariables(t *testing.T) {
	for name, variables := range map[string]string{
		"srun": "SLURM_PROCID=# SLURM_LOCALID=0 SLURM_NODEID=# SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=1(x2) " +
			"SLURM_STEP_NODELIST=127.0.0.[1-2] MASTER_PORT=" + freePort(t),
		"torchrun": "RANK=# LOCAL_RANK=# WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=1",
	} {
		t.Run(name, func(t *testing.T) {
			checkScheduled(t, func(dir string, command []string) (tasks []*running) {
				if name == "torchrun" {
					command = append(command, "--master_port", freePort(t))
				}
				for _, rank := range []string{"0", "1"} {
					own := strings.Fields(strings.ReplaceAll(variables, "#", rank))
					tasks = append(tasks, startNode(t, dir, exec.Command(command[0], command[1:]...), own...))
				}
				return tasks
			})
		})
	}
}

func TestMpirun(t *testing.T) {
	mpirun := commandtest.Need(t, "mpirun")
	checkScheduled(t, func(dir string, command []string) []*running {
		cmd := exec.Command(mpirun, append([]string{"--oversubscribe", "-n", "2"}, command...)...)
		return []*running{startNode(t, dir, cmd, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")}
	})
}

func TestMachinesThatDifferRefuseToStart(t *testing.T) {
	config, err := filepath.Abs("testdata/tacotron2.json")
	check(t, err)
	flags := flagsFor("tacotron2", ".", "--config", config, "--steps", "1")
	same, edited, short := commandtest.Corpus(t), commandtest.Corpus(t), commandtest.Corpus(t)
	manifest := commandtest.Folder{T: t, Dir: same}.Read("metadata.csv")
	check(t, os.WriteFile(filepath.Join(edited, "metadata.csv"), []byte(strings.Replace(manifest, "clip3|", "clip3|dad ", 1)), 0o666))
	check(t, os.WriteFile(filepath.Join(short, "metadata.csv"), []byte(manifest[:strings.Index(manifest, "clip10|")]), 0o666))
	for _, c := range []struct {
		corpus      string
		flags, want []string
	}{
		{same, []string{"--set", "lr=0.5"}, []string{"different settings", "lr: 0.0001 on worker 0, but 0.5 on worker 1"}},
		{same, []string{"--steps", "2"}, []string{"--steps: 1 on worker 0, but 2 on worker 1"}},
		{edited, nil, []string{"different data", "clip clip3", `with "dad `}},
		{short, nil, []string{"clip clip10", "none on worker 1"}},
	} {
		dir, port := t.TempDir(), freePort(t)
		first, second := byHand(0, port, flags), byHand(1, port, flags, c.flags...)
		first.Dir, second.Dir = same, c.corpus
		for _, node := range []*running{startNode(t, dir, first), startNode(t, dir, second)} {
			node.endsWith(1, c.want...)
		}
		if _, err := os.Stat(filepath.Join(dir, "metrics.jsonl")); err == nil {
			t.Errorf("%v got as far as training", c.want)
		}
	}
}

func TestJoiningNeedsASecret(t *testing.T) {
	t.Setenv("SYRINX_SECRET", "")
	node := byHand(0, freePort(t), flagsFor("pwgan", t.TempDir()), "--out", t.TempDir())
	commandtest.Refuses(t, []string{"shared secret", "--secret_file"}, "distribute", node.Args[1:]...)
}
