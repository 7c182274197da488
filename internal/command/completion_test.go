package command

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/command/commandtest"
)

// completers print what a shell offers for the line $LINE, given the script $SCRIPT.
var completers = map[string][]string{
	"bash": {"-c", `source "$SCRIPT"; read -ra COMP_WORDS <<<"$LINE"; [[ $LINE != *' ' ]] || COMP_WORDS+=('')
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); read -r _ _ _ _ function _ < <(complete -p my-say)
		"$function"; printf '%s\n' "${COMPREPLY[@]}"`},
	"fish": {"--no-config", "-c", `source $SCRIPT; complete -C "$LINE" | cut -f 1`},
	// Zsh completes only at a terminal, so its two functions are stood in for.
	"zsh": {"-fc", `compdef() { function=$1 }; _describe() { print -l -- ${(M)${offers%%:*}:#$PREFIX*} }
		source $SCRIPT; words=("${(@s: :)LINE}") CURRENT=$#words PREFIX=$words[-1]; $function`},
}

func script(shell string) (string, error) {
	var out strings.Builder
	app := &cli.Command{
		Name: "my-say", Writer: &out,
		Flags: []cli.Flag{
			DeviceFlag(), &cli.BoolFlag{Name: "debug", Hidden: true},
			&cli.StringFlag{Name: "config", Usage: "Coqui's `FILE`: $(exit 1) \"a\" \\' \\"},
		},
		Commands: []*cli.Command{{Name: "serve", Usage: "it's: a server", Flags: []cli.Flag{&cli.IntFlag{Name: "depth"}}}},
	}
	addCompletion(app)
	err := app.Run(context.Background(), []string{app.Name, "--completion", shell})
	return out.String(), err
}

func TestShellsComplete(t *testing.T) {
	for shell, args := range completers {
		t.Run(shell, func(t *testing.T) {
			program, dir := commandtest.Need(t, shell), t.TempDir()
			text, err := script(shell)
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, ".script"), []byte(text), 0o666)
			}
			if err != nil {
				t.Fatal(err)
			}
			for line, want := range map[string]string{
				"my-say se": "serve", "my-say --de": "--device", "my-say --co": "--completion --config",
				"my-say --device c": "cpu cuda", "my-say serve --": "--depth --help", "my-say --config se": "",
			} {
				cmd := exec.Command(program, args...)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+t.TempDir(), "SCRIPT=./.script", "LINE="+line)
				output, err := cmd.CombinedOutput()
				if got := strings.Join(slices.Sorted(strings.FieldsSeq(string(output))), " "); err != nil || got != want {
					t.Errorf("%q offers %q (%v), want %q", line, got, err, want)
				}
			}
		})
	}
}

func TestUnknownShellIsRefused(t *testing.T) {
	if _, err := script("tcsh"); err == nil || !strings.Contains(err.Error(), "bash, zsh or fish") {
		t.Errorf("got %v", err)
	}
}
