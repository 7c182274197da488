package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/golden"
)

func TestCommandsInheritNoFlags(t *testing.T) {
	for _, flag := range speakFlags() {
		if !flag.(cli.LocalFlag).IsLocal() {
			t.Errorf("--%s must be Local", flag.Names()[0])
		}
	}
	f := newFolder(t)
	f.refuses("not defined: -text; see tts serve --help", "serve", "--text", "Hi.")
	f.refuses("not defined: -completion; see tts mel --help", "mel", "--completion", "bash")
}

func TestTextArrivesUnchanged(t *testing.T) {
	f := withVoice(t)
	// None can be spoken, so each is quoted in the refusal.
	for _, text := range []string{"", " ", " ?! ", "-", "--", "-?", ", ,", `"?"`} {
		want := fmt.Sprintf("nothing to say in %q", text)
		f.refuses(want, "--model_path", "voice", "--text", text)
		f.refuses(want, "-text="+text, "--model_path", "voice")
	}
}

func TestSettingsKeepTheirCommas(t *testing.T) {
	f := withVoice(t)
	f.tts("check", "--config", "voice/config.json", "--set", `datasets=[{"path": "corpus", "formatter": "nvidia"}]`, "--set", "run_name=a, b")
}

func TestUsageErrors(t *testing.T) {
	f := newFolder(t)
	f.copy(golden.Path(t, "clip.wav"), "in.wav")
	f.copy(golden.Path(t, "clip.wav"), "-1.wav")
	// Were -1.wav taken for the first file, in.wav would be overwritten.
	f.refuses("not defined: -1.wav", "vocode", "--vocoder_path", golden.Path(t, "checkpoints", "multiband_melgan"), "in.wav", "-1.wav")
	for line, message := range map[string]string{
		"serve --port x":              `invalid value "x" for flag -port: invalid syntax; see tts serve --help`,
		"--seed 99999999999999999999": "for flag -seed: value out of range; see tts --help",
		"serve --port 070000":         "--port is 70000",
	} {
		f.refuses(message, strings.Fields(line)...)
	}
}
