package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// inParserOrder puts the command first, since the parser knows a command's flags only
// after its name. Then come the flags, each joined to its value, and then the files.
func inParserOrder(app *cli.Command, args []string) []string {
	takesValue := flagKinds(app)
	var flags, words []string
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		arg := rest[0]
		if arg == "--" {
			words = append(words, rest[1:]...)
			break
		}
		valued, known := takesValue[strings.TrimLeft(arg, "-")]
		switch {
		case len(arg) < 2 || arg[0] != '-':
			words = append(words, arg)
		case known && len(rest) > 1 && (valued || isTruthValue(rest[1])):
			flags, rest = append(flags, arg+"="+rest[1]), rest[1:]
		case valued: // its value is missing, and no file must be taken for it
			return slices.Concat(args[:1], commandIn(app, words), flags, rest)
		default: // with one dash, the parser would take -1.wav for the first file
			flags = append(flags, "--"+strings.TrimPrefix(arg[1:], "-"))
		}
	}
	name := commandIn(app, words)
	if slices.Contains(flags, "--help") || slices.Contains(flags, "--h") {
		return slices.Concat(args[:1], name, []string{"--help"})
	}
	return slices.Concat(args[:1], name, flags, []string{"--"}, words[len(name):])
}

// commandIn returns the first word if it names a command, and else nothing.
func commandIn(app *cli.Command, words []string) []string {
	if len(words) > 0 && app.Command(words[0]) != nil {
		return words[:1]
	}
	return nil
}

// flagKinds says of each flag of any command whether it takes a value.
func flagKinds(app *cli.Command) map[string]bool {
	flags := slices.Clone(app.Flags)
	for _, c := range app.Commands {
		flags = append(flags, c.Flags...)
	}
	takesValue := map[string]bool{"completion": true} // which command.Main adds
	for _, flag := range flags {
		_, isSwitch := flag.(*cli.BoolFlag)
		for _, name := range flag.Names() {
			takesValue[name] = !isSwitch
		}
	}
	return takesValue
}

// isTruthValue recognises the word in Coqui's "--use_cuda true".
func isTruthValue(word string) bool {
	return slices.Contains([]string{"true", "True", "1", "false", "False", "0"}, word)
}

// expect checks that the command has the files that its ArgsUsage names, and the given flags.
func expect(c *cli.Command, flags ...string) error {
	help := c.FullName() + " --help"
	if files := c.ArgsUsage; files == "" && c.NArg() > 0 {
		return fmt.Errorf("expected only flags, but got %q; see %s", c.Args().Slice(), help)
	} else if c.NArg() != len(strings.Fields(files)) {
		return fmt.Errorf("expected %s besides the flags, but got %q; see %s", files, c.Args().Slice(), help)
	}
	for _, name := range flags {
		if c.String(name) == "" {
			return fmt.Errorf("--%s is missing; see %s", name, help)
		}
	}
	return nil
}
