// Package command has what both commands do alike: flags, help, completion, errors and exit status.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/device"
	"github.com/syrinx-tts/syrinx/internal/launch"
)

// interruptedStatus is what a shell reports for a program ended by Ctrl-C.
const interruptedStatus = 130

// Main runs the app and exits. An error is one message, without the help text.
func Main(app *cli.Command, args []string) {
	app.HideHelpCommand = true
	app.StopOnNthArg = new(1) // so that a stray word is reported, and not taken for the topic of a later --help
	app.ExitErrHandler = func(context.Context, *cli.Command, error) {}
	app.OnUsageError = usageError
	app.Version, cli.VersionPrinter = Release, func(*cli.Command) { fmt.Println(Version()) }
	addCompletion(app)
	for _, c := range append([]*cli.Command{app}, app.Commands...) {
		c.DisableSliceFlagSeparator = true
		readDecimals(c.Flags)
	}
	err := app.Run(context.Background(), args)
	switch {
	case err == nil:
		os.Exit(0)
	case launch.Report(err):
	case errors.Is(err, launch.ErrInterrupted):
		os.Exit(interruptedStatus)
	default:
		fmt.Fprintf(os.Stderr, "%s: %v\n", app.Name, err)
	}
	os.Exit(1)
}

// readDecimals keeps --steps 0100 from meaning 64.
func readDecimals(flags []cli.Flag) {
	for _, flag := range flags {
		switch number := flag.(type) {
		case *cli.IntFlag:
			number.Config.Base = 10
		case *cli.UintFlag:
			number.Config.Base = 10
		case *cli.Uint64Flag:
			number.Config.Base = 10
		}
	}
}

// parserJargon is what the library puts before the reason that a value is not a number.
var parserJargon = regexp.MustCompile(`strconv\.\w+: parsing ".*": `)

func usageError(_ context.Context, c *cli.Command, err error, _ bool) error {
	return fmt.Errorf("%s; see %s --help", parserJargon.ReplaceAllString(err.Error(), ""), c.FullName())
}

// DeviceFlag returns --device.
func DeviceFlag() cli.Flag {
	return &cli.StringFlag{Name: "device", Local: true, Value: device.Auto, Usage: "`auto`, cpu or cuda; auto uses a GPU if the machine has one"}
}
