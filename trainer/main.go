package trainer

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/launch"
	"github.com/syrinx-tts/syrinx/internal/runlog"
)

// Main is the whole of a training program:
//
//	func main() { trainer.Main(script) }
//
// The program takes the flags of distribute, and can be run by itself or as
// distribute --script PROGRAM. It starts itself again as each worker.
func Main(script Script) {
	name := filepath.Base(os.Args[0])
	Program{
		Name: name, Usage: "train a model on one GPU or many, or on the CPU",
		Examples: []string{name + " --config config.json --workers 2 --out runs/mine", name + " --continue_path runs/mine"},
		Find:     func(string) (Script, error) { return script, nil },
	}.Main()
}

// Program is a command that trains one of several scripts.
type Program struct {
	Name, Usage string
	// Examples are whole command lines, for --help.
	Examples []string
	// Scripts is the help text of --script. If it is empty, the flag is hidden.
	Scripts string
	// Find returns the script that --script names.
	Find func(name string) (Script, error)
}

// Main reads the command line, trains and exits.
func (p Program) Main() {
	command.Main(&cli.Command{
		Name: p.Name, Usage: p.Usage, Flags: p.flags(), Action: p.run,
		UsageText: command.Usage(p.Name+" --config FILE|--continue_path DIR [options]", p.Examples...),
	}, withCoqpitAsSet(os.Args))
}

func (p Program) run(ctx context.Context, c *cli.Command) error {
	script, err := p.Find(c.String("script"))
	if err != nil {
		return err
	}
	options, err := optionsOf(c)
	if err != nil {
		return err
	}
	if launch.IsWorker() {
		return Run(script, options)
	}
	job, err := jobOf(c)
	if err != nil {
		return err
	}
	return supervise(ctx, job, script, options)
}

// supervise is the launcher. It is the one to hold the run folder, so that no
// other run can take it between one group of workers and the next.
func supervise(ctx context.Context, job launch.Job, script Script, options Options) (err error) {
	r := &run{options: options}
	if err := r.configure(script); err != nil {
		return err
	}
	if job.Place.Rank == 0 {
		var log *runlog.Log
		if log, err = r.takeFolder(os.Stdout); err != nil {
			return err
		}
		defer log.Close()
		// Only the launcher is sure to hear of a stop that comes while workers start or restart.
		defer func() {
			if errors.Is(err, launch.ErrInterrupted) {
				options.sayHowToGoOn(log)
			}
		}()
		r.options.brief.Folder, job.Record = log.Dir(), log.Failed
		job.Saved = func() int { return newestStep(log.Dir()) }
	}
	if job.Brief, err = json.Marshal(r.options.brief); err != nil {
		return err
	}
	return launch.Run(ctx, job)
}
