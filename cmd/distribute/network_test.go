//go:build machines

// These tests need PyTorch's torchrun, and Linux's ip command with the right to
// create network namespaces. `make machines` runs them.

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/command/commandtest"
)

func TestMachinesUnderTorchrun(t *testing.T) {
	checkScheduled(t, func(dir string, command []string) []*running {
		args := []string{"--no-python", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", freePort(t)}
		return []*running{startNode(t, dir, exec.Command("torchrun", append(args, command...)...))}
	})
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	line := fmt.Sprintf(format, args...)
	if output, err := exec.Command("ip", strings.Fields(line)...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v\n%s", line, err, output)
	}
}

// twoMachines returns two new network namespaces, 10.0.0.1 and 10.0.0.2, joined
// by a cable named wire and to nothing else.
func twoMachines(t *testing.T) (names []string) {
	for i := range 2 {
		name := fmt.Sprintf("syrinx-%d-%d", os.Getpid(), i)
		ip(t, "netns add %s", name)
		t.Cleanup(func() { ip(t, "netns delete %s", name) })
		names = append(names, name)
	}
	ip(t, "-n %s link add wire type veth peer name wire netns %s", names[0], names[1])
	for i, name := range names {
		ip(t, "-n %s address add 10.0.0.%d/24 dev wire", name, i+1)
		ip(t, "-n %s link set wire up", name)
	}
	return names
}

func TestMachinesSurviveACutLink(t *testing.T) {
	flags, dir, machines := flagsFor("pwgan", commandtest.Corpus(t), "--set", "save_step=2"), t.TempDir(), twoMachines(t)
	var nodes []*running
	for rank, name := range machines {
		nodes = append(nodes, startNode(t, dir, exec.Command("ip", slices.Concat(
			[]string{"netns", "exec", name, commandtest.Path("distribute")}, flags,
			[]string{"--nnodes", "2", "--node_rank", fmt.Sprint(rank), "--master_addr", "10.0.0.1", "--stall_timeout", "6s"})...)))
	}
	nodes[0].reach(5)
	ip(t, "-n %s link set wire down", machines[1])
	for _, node := range nodes {
		node.until(func() bool { return strings.Contains(node.output(), "lost contact with node") })
	}
	ip(t, "-n %s link set wire up", machines[1])
	nodes[0].resume()
	nodes[0].finishAlike(flags, 2)
	nodes[1].endsWith(130, "lost contact with node 0")
	t.Log(nodes[1].output())
}
