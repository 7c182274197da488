package cuda

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
)

// reverseInPlace makes a kernel overwrite what its other threads read.
func reverseInPlace(t *testing.T, length int) {
	g := newWholeGraph()
	compiled, err := mustOpen(t, FP32).Compile(g.Graph, g.input(length).Reverse(0).Abs())
	must(t, err)
	l := compiled.(*program).plan.Steps[0].(*kernel.Launch)
	l.Out[0].Buffer = l.In[0].Buffer
	_, err = compiled.Run(g.inputs)
	must(t, err)
}

// A race ends the process, so this test runs itself.
func TestEmulatorFindsRaces(t *testing.T) {
	const variable = "SYRINX_TEST_RACE"
	if length, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		reverseInPlace(t, length)
		return
	}
	fakegpu.Install(t, 1)
	t.Setenv(fakegpu.Races, "1")
	for length, want := range map[string]string{"64": "with no barrier between", "1024": "a block writes what another"} {
		t.Setenv(variable, length)
		if output, _ := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput(); !strings.Contains(string(output), want) {
			t.Errorf("reversing %s elements in place gives %.200q, want %q", length, output, want)
		}
	}
}
