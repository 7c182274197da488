package command

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v3"
)

// The library's own scripts are not used: those for bash and zsh run the command with the
// words typed so far, and the one for fish takes a long alias for a short flag.
//
//go:embed completion
var completionScripts embed.FS

// choices are the values of the flags that have only a few.
var choices = map[string]string{
	"completion": "bash zsh fish", "device": "auto cpu cuda", "precision": "bf16 fp32", "script": "tacotron vocoder",
}

// addCompletion gives the app --completion SHELL, which replaces its action.
func addCompletion(app *cli.Command) {
	app.Flags = append(app.Flags, &cli.StringFlag{Name: "completion", Local: true, Usage: "print the completion script for `SHELL`: bash, zsh or fish"})
	action := app.Action
	app.Action = func(ctx context.Context, c *cli.Command) error {
		if c.IsSet("completion") {
			return writeCompletion(app, c.String("completion"))
		}
		return action(ctx, c)
	}
}

// An offer is a command or a flag, as the scripts' templates see it.
type offer struct {
	Name, Usage string
	Flags       []offer // of a command
	Valued      bool
	Choices     string
}

func writeCompletion(app *cli.Command, shell string) error {
	if !slices.Contains(strings.Fields(choices["completion"]), shell) {
		return fmt.Errorf("--completion is %q; use bash, zsh or fish", shell)
	}
	script, err := template.New(shell).Funcs(template.FuncMap{"quote": quote}).ParseFS(completionScripts, "completion/"+shell)
	if err != nil {
		return err
	}
	var commands []offer
	for _, c := range app.VisibleCommands() {
		commands = append(commands, offer{Name: c.Name, Usage: c.Usage, Flags: offers(c.VisibleFlags())})
	}
	return script.Execute(app.Writer, map[string]any{
		"Name": app.Name, "ID": fmt.Sprintf("%x", app.Name), // any file name, as part of a function's name
		"Flags": offers(app.VisibleFlags()), "Commands": commands, "Choices": choices,
	})
}

func offers(flags []cli.Flag) (list []offer) {
	for _, flag := range flags {
		name, doc := flag.Names()[0], flag.(cli.DocGenerationFlag)
		list = append(list, offer{Name: name, Usage: strings.ReplaceAll(doc.GetUsage(), "`", ""), Valued: doc.TakesValue(), Choices: choices[name]})
	}
	return list
}

// quote makes text one word in all three shells. They differ on a backslash within quotes, but not outside.
func quote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}
