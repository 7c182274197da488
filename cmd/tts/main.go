// Tts speaks text with a trained voice, and works with mels, vocoders and model files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/launch"
)

func main() {
	app := &cli.Command{
		Name:  "tts",
		Usage: "speak text with a trained voice",
		UsageText: command.Usage("tts --text TEXT|--text_file FILE --model_path PATH [options]\ntts COMMAND --help",
			`tts --text "Hello." --model_path runs/voice --vocoder_path runs/vocoder --out_path hello.wav`,
			"tts --text_file prompts.txt --model_path runs/voice --out_path spoken"),
		Flags:    speakFlags(),
		Action:   interruptible(speak),
		Commands: []*cli.Command{checkCommand(), melCommand(), vocodeCommand(), convertCommand(), featuresCommand(), serveCommand(), doctorCommand()},
	}
	for _, c := range app.Commands {
		c.Action = interruptible(c.Action)
	}
	command.Main(app, inParserOrder(app, os.Args))
}

// interruptible turns Ctrl-C into a cancelled context, so that the action
// removes its unfinished file. A second Ctrl-C ends the process at once.
func interruptible(action cli.ActionFunc) cli.ActionFunc {
	return func(ctx context.Context, c *cli.Command) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop)
		err := action(ctx, c)
		if err != nil && ctx.Err() != nil {
			return errors.Join(launch.ErrInterrupted, err)
		}
		return err
	}
}

// warn writes to standard error, since standard output may be carrying audio.
func warn(message string) { fmt.Fprintln(os.Stderr, "tts: warning:", message) }
