package trainer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/cluster"
	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/device"
	"github.com/syrinx-tts/syrinx/internal/launch"
)

// minTimeout keeps a busy machine from passing for a frozen one.
const minTimeout = time.Second

func (p Program) flags() []cli.Flag {
	const machines = "Several machines"
	return []cli.Flag{
		&cli.StringFlag{Name: "script", Usage: p.Scripts, Hidden: p.Scripts == ""},
		&cli.StringFlag{Name: "config", Aliases: []string{"config_path"}, Usage: "the config `FILE`, JSON or YAML"},
		&cli.StringSliceFlag{Name: "set", Usage: "override a config key: `KEY=VALUE`, as in audio.sample_rate=16000"},
		&cli.StringFlag{Name: "out", Usage: "the run folder `DIR` (default: a new one under the config's output_path)"},
		&cli.IntFlag{Name: "steps", Usage: "end the run at step `N`", DefaultText: "after the config's epochs"},
		&cli.StringFlag{Name: "continue_path", Usage: "continue the run in `DIR` exactly where it stopped"},
		&cli.StringFlag{Name: "restore_path", Usage: "start a new run from the weights in `FILE`"},
		&cli.IntFlag{Name: "workers", Usage: "run `N` worker processes", DefaultText: "one per GPU, else 1"},
		command.DeviceFlag(),
		&cli.StringFlag{Name: "gpus", Usage: "use these GPUs: a `LIST` such as 0,2 (default: CUDA_VISIBLE_DEVICES, else all)"},
		&cli.BoolFlag{Name: "profile", Usage: "time each op and layer, which slows the run, and print the result at its end"},
		&cli.IntFlag{Name: "max_restarts", Value: 3, Usage: "after a fault, restart the workers at most `N` times without a new checkpoint"},
		&cli.DurationFlag{Name: "stall_timeout", Value: launch.DefaultTimeout, Usage: "take a worker that is silent or stuck for this `TIME` as failed"},

		&cli.IntFlag{Name: "nnodes", Category: machines, Usage: "train on `N` machines", DefaultText: "from srun, mpirun or torchrun, else 1"},
		&cli.IntFlag{Name: "node_rank", Category: machines, Usage: "this machine's `NUMBER`, from 0", DefaultText: "the scheduler's"},
		&cli.StringFlag{Name: "master_addr", Category: machines, Usage: "the `HOST` of node 0 (default: MASTER_ADDR, or the scheduler's)"},
		&cli.IntFlag{Name: "master_port", Category: machines, Usage: "the `PORT` on which node 0 listens", DefaultText: fmt.Sprint("the scheduler's, else ", cluster.DefaultPort)},
		&cli.StringFlag{Name: "secret_file", Category: machines, Usage: "a `FILE` with the secret that all nodes share (default: the value of " + cluster.SecretVariable + ")"},
	}
}

func optionsOf(c *cli.Command) (Options, error) {
	o := Options{
		ConfigPath: c.String("config"), Set: c.StringSlice("set"), Out: c.String("out"), Steps: c.Int("steps"),
		ContinuePath: c.String("continue_path"), RestorePath: c.String("restore_path"), Profile: c.Bool("profile"),
	}
	for _, name := range []string{"steps", "workers", "device", "gpus"} {
		if c.IsSet(name) {
			o.unsaved += " --" + name + " " + command.Word(fmt.Sprint(c.Value(name)))
		}
	}
	return o, checkFlags(c, o)
}

func checkFlags(c *cli.Command, o Options) error {
	continues := o.ContinuePath != ""
	switch {
	case c.NArg() > 0:
		return fmt.Errorf("%q is not a flag; see %s --help", c.Args().First(), c.Name)
	case o.ConfigPath == "" && !continues:
		return fmt.Errorf("give --config FILE, or --continue_path DIR; see %s --help", c.Name)
	case c.Duration("stall_timeout") < minTimeout:
		return fmt.Errorf("--stall_timeout is %v; it must be at least %v", c.Duration("stall_timeout"), minTimeout)
	case continues && o.RestorePath != "":
		return errors.New("--continue_path goes on with a run and --restore_path starts a new one; give only one")
	case continues && o.Out != "" && !sameFolder(o.Out, o.ContinuePath):
		return errors.New("a run continues in its own folder; drop --out")
	}
	for name, least := range map[string]int{"steps": 1, "workers": 1, "max_restarts": 0, "nnodes": 1, "master_port": 1} {
		if c.IsSet(name) && c.Int(name) < least {
			return fmt.Errorf("--%s is %d; it must be at least %d", name, c.Int(name), least)
		}
	}
	return nil
}

// jobOf describes the workers that the flags ask for, each this program again.
func jobOf(c *cli.Command) (job launch.Job, err error) {
	job = launch.Job{Args: os.Args[1:], Workers: c.Int("workers"), MaxRestarts: c.Int("max_restarts"), Timeout: c.Duration("stall_timeout")}
	where := cluster.Flags{Nodes: c.Int("nnodes"), Addr: c.String("master_addr"), Port: c.Int("master_port")}
	if c.IsSet("node_rank") {
		where.Rank = new(c.Int("node_rank"))
	}
	if job.Place, err = cluster.Locate(where); err != nil {
		return job, err
	}
	if job.Place.Nodes > 1 {
		if job.Secret, err = cluster.ReadSecret(c.String("secret_file")); err != nil {
			return job, err
		}
	}
	if job.GPUs, err = device.ForWorkers(c.String("device"), c.String("gpus")); err != nil {
		return job, err
	}
	job.Path, err = launch.Self()
	return job, err
}

func sameFolder(a, b string) bool {
	a, errA := filepath.Abs(a)
	b, errB := filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}

// withCoqpitAsSet rewrites Coqui's --coqpit.KEY VALUE as --set KEY=VALUE.
func withCoqpitAsSet(args []string) []string {
	var rewritten []string
	for i := 0; i < len(args); i++ {
		setting, ok := strings.CutPrefix(args[i], "--coqpit.")
		if !ok {
			rewritten = append(rewritten, args[i])
			continue
		}
		if !strings.Contains(setting, "=") && i+1 < len(args) {
			i++
			setting += "=" + args[i]
		}
		rewritten = append(rewritten, "--set", setting)
	}
	return rewritten
}
