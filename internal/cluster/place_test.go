package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func mustSay(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q", got, want)
	}
}

func TestLocate(t *testing.T) {
	const (
		torchrun = "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 MASTER_ADDR=head MASTER_PORT=29500 "
		openMPI  = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=2 "
		srun     = "SLURM_PROCID=6 SLURM_STEP_NUM_TASKS=7 SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=2(x3),1 SLURM_STEP_NODELIST=gpu[07-09,12],big1 "
		alone    = "{0 0  0 0 0 false false} <nil>"
	)
	for _, c := range []struct {
		variables string
		flags     Flags
		want      string
	}{
		{"", Flags{}, alone},
		{"", Flags{Nodes: 1, Rank: new(0)}, alone},
		{"SLURM_PROCID=0 SLURM_NTASKS=8", Flags{}, alone}, // a batch script without srun
		{torchrun, Flags{Nodes: 1}, alone},
		{"", Flags{Nodes: 2, Rank: new(1), Addr: "[::1]"}, "{1 2 ::1 29500 0 0 false false} <nil>"},
		{"MASTER_ADDR=head MASTER_PORT=7", Flags{Nodes: 2, Rank: new(0)}, "{0 2 head 7 0 0 false false} <nil>"},
		{torchrun + srun, Flags{}, "{5 8 head 29501 1 4 false false} <nil>"},
		{torchrun, Flags{Addr: "other", Port: 9}, "{5 8 other 9 1 4"},
		{openMPI + "OMPI_COMM_WORLD_LOCAL_SIZE=3", Flags{}, "{2 3 127.0.0.1 29500 2 3 false false} <nil>"},
		{"PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2", Flags{}, "{1 2 127.0.0.1 29500 1 2"},
		{srun + "SLURM_NODEID=3", Flags{}, "{6 7 gpu07 29500 0 1 true false} <nil>"},
		{srun + "SLURM_NODEID=2 SLURM_GPUS_PER_TASK=1", Flags{}, "{6 7 gpu07 29500 0 2 true true} <nil>"},
		{openMPI + "OMPI_COMM_WORLD_LOCAL_SIZE=1", Flags{}, "needs --master_addr"},
		{torchrun + "RANK=five", Flags{}, `RANK is "five"`},
		{"", Flags{Nodes: 2}, "needs --node_rank"},
		{"", Flags{Rank: new(1)}, "needs --nnodes"},
		{"", Flags{Nodes: 2, Rank: new(2), Addr: "head"}, "from 0 to 1"},
		{"", Flags{Nodes: 999, Rank: new(2), Addr: "head"}, "use 1 to 256"},
		{"", Flags{Nodes: 2, Rank: new(1), Addr: "head:80"}, "the port as --master_port"},
		{"", Flags{Nodes: 2, Rank: new(1), Addr: "head", Port: 70000}, "1 to 65535"},
	} {
		t.Run(c.want, func(t *testing.T) {
			for variable := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			mustSay(t, fmt.Sprint(Locate(c.flags)), c.want)
		})
	}
}

func TestJobsGetPortsOfTheirOwn(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "1001")
	first := portOfJob()
	t.Setenv("SLURM_JOB_ID", "1002")
	if portOfJob() == first {
		t.Error("two jobs have the same port")
	}
}

func TestReadSecret(t *testing.T) {
	const secret = "0123456789abcdef"
	file := filepath.Join(t.TempDir(), "secret")
	read := func(file string) string { return fmt.Sprintln(ReadSecret(file)) }
	t.Setenv(SecretVariable, "")
	mustSay(t, read(""), "need a shared secret")
	mustSay(t, read(file), "no such file")
	t.Setenv(SecretVariable, "hunter2")
	if got := read(""); !strings.Contains(got, "16 to 4096 characters") || strings.Contains(got, "hunter2") {
		t.Errorf("a short secret should be refused and not shown; got %s", got)
	}
	for _, content := range []string{secret, secret + "\n", "\uFEFF" + secret + " \r\n\r\n"} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil || read(file) != secret+" <nil>\n" {
			t.Errorf("%q gives %q", content, read(file))
		}
	}
}
