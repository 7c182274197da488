package command

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// Release is the version of Syrinx. CHANGELOG.md has an entry for it.
const Release = "0.2.0"

// Version describes this build: the release, the commit where that is known, and the toolchain.
func Version() string {
	settings := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			settings[s.Key] = s.Value
		}
	}
	var commit string
	if revision := settings["vcs.revision"]; settings["vcs.modified"] == "true" {
		commit = fmt.Sprintf("commit %.12s with changes, ", revision)
	} else if revision != "" {
		commit = fmt.Sprintf("commit %.12s, ", revision)
	}
	return fmt.Sprintf("Syrinx %s (%s%s, %s/%s)", Release, commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// Usage returns a command's UsageText: its form, and then examples.
func Usage(form string, examples ...string) string {
	return form + "\n\nExamples:\n  " + strings.Join(examples, "\n  ")
}
