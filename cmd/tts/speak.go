package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/dataset"
	"github.com/syrinx-tts/syrinx/synth"
)

// refusedFlags are those of Coqui's that have no counterpart here, with the reason.
var refusedFlags = map[string]string{
	"model_name":   noDownloads + "--model_path",
	"vocoder_name": noDownloads + "--vocoder_path",
	"list_models":  noDownloads + "--model_path",
	"speaker_wav":  "there is no speaker encoder; choose one of the voice's speakers with --speaker_idx",
	"gst_style":    "style tokens are not built",
}

const noDownloads = "tts downloads nothing; fetch the model yourself and give its folder as "

// speakFlags are those of tts itself. Each is Local, or every command would accept it and do nothing with it.
func speakFlags() []cli.Flag {
	flags := slices.Concat([]cli.Flag{
		&cli.StringFlag{Name: "text", Local: true, Usage: "the `TEXT` to speak, of any length"},
		&cli.StringFlag{Name: "text_file", Local: true, Usage: "speak each id|text line of `FILE` into id.wav"},
		&cli.StringFlag{Name: "out_path", Local: true, Usage: "`PATH` of the WAV file, or of the folder for --text_file", DefaultText: defaultOutput + "[.wav]"},
		&cli.BoolFlag{Name: "pipe_out", Local: true, Usage: "also write the WAV file to standard output", HideDefault: true},
		floatFlag(), seedFlag(),
	}, voiceFlags(), vocoderFlags(), []cli.Flag{
		&cli.StringFlag{Name: "speaker_idx", Local: true, Usage: "the speaker's `NAME`, if the voice has several"},
		&cli.BoolFlag{Name: "list_speaker_idxs", Local: true, Usage: "print the speakers' names", HideDefault: true},
	}, deviceFlags())
	for name := range refusedFlags {
		if name == "list_models" {
			flags = append(flags, &cli.BoolFlag{Name: name, Local: true, Hidden: true})
		} else {
			flags = append(flags, &cli.StringFlag{Name: name, Local: true, Hidden: true})
		}
	}
	return flags
}

func speak(ctx context.Context, c *cli.Command) error {
	if err := checkSpeakFlags(c); err != nil {
		return err
	}
	if c.Bool("list_speaker_idxs") {
		return listSpeakers(c)
	}
	prompts, paths, err := readPrompts(c)
	if err != nil {
		return err
	}
	s, err := openVoice(c)
	if err != nil {
		return err
	}
	defer s.Close()
	script, err := s.Prepare(ctx, prompts...)
	if err != nil {
		return err
	}
	inputs := append(s.Paths(), c.String("text_file"), c.String("config_path"), c.String("vocoder_config_path"), c.String("speakers_file_path"))
	for _, path := range paths {
		if err := prepareOutput(path, ".wav", inputs...); err != nil {
			return err
		}
	}
	if len(script.Dropped) > 0 {
		warn(script.Dropped.String())
	}
	return record(ctx, c, script, s.SampleRate(), paths)
}

func checkSpeakFlags(c *cli.Command) error {
	for _, name := range c.LocalFlagNames() {
		if reason, refused := refusedFlags[name]; refused {
			return fmt.Errorf("--%s cannot be used: %s", name, reason)
		}
	}
	switch text, file := c.IsSet("text"), c.IsSet("text_file"); {
	case c.NArg() > 0:
		return fmt.Errorf("%q is neither a command nor a flag; put the text in quotes after --text, or see tts --help", c.Args().First())
	case !text && !file && !c.Bool("list_speaker_idxs"):
		return errors.New("give --text TEXT or --text_file FILE; see tts --help")
	case text && file:
		return errors.New("give only one of --text and --text_file")
	case file && c.Bool("pipe_out"):
		return errors.New("--pipe_out carries one WAV file, and --text_file makes many; drop one")
	}
	return expectModels(c)
}

// expectModels checks voiceFlags and vocoderFlags.
func expectModels(c *cli.Command) error {
	if c.String("vocoder_config_path") != "" && c.String("vocoder_path") == "" {
		return errors.New("--vocoder_config_path needs --vocoder_path")
	}
	return expect(c, "model_path")
}

func listSpeakers(c *cli.Command) error {
	s, err := openVoice(c)
	if err != nil {
		return err
	}
	defer s.Close()
	if len(s.Speakers()) == 0 {
		warn("the voice has a single speaker, and needs no --speaker_idx")
		return nil
	}
	_, err = fmt.Println(strings.Join(s.Speakers(), "\n"))
	return err
}

// defaultOutput is Coqui's.
const defaultOutput = "tts_output"

// readPrompts returns what is to be said, and the file for each prompt.
func readPrompts(c *cli.Command) (prompts []synth.Prompt, paths []string, err error) {
	speaker, out := c.String("speaker_idx"), c.String("out_path")
	if c.IsSet("text") {
		return []synth.Prompt{{Text: c.String("text"), Speaker: speaker}}, []string{cmp.Or(out, defaultOutput+".wav")}, nil
	}
	if strings.EqualFold(filepath.Ext(out), ".wav") {
		return nil, nil, fmt.Errorf("--out_path is %s, but --text_file makes a file for each line; give a folder", out)
	}
	lines, err := dataset.ReadPrompts(c.String("text_file"))
	for _, line := range lines {
		prompts = append(prompts, synth.Prompt{Text: line.Text, Speaker: speaker, Origin: line.Origin})
		paths = append(paths, filepath.Join(cmp.Or(out, defaultOutput), line.ID+".wav"))
	}
	return prompts, paths, err
}
