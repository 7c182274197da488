package main

import (
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/device"
	"github.com/syrinx-tts/syrinx/synth"
)

func voiceFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "model_path", Local: true, Usage: "the Tacotron2: a checkpoint or run folder `PATH`, ours or Coqui's"},
		configFlag(), speakersFlag(),
	}
}

func vocoderFlags() []cli.Flag {
	return []cli.Flag{&cli.StringFlag{Name: "vocoder_path", Local: true, Usage: "the vocoder's `PATH`", DefaultText: "Griffin-Lim"}, vocoderConfigFlag()}
}

func speakersFlag() cli.Flag {
	return &cli.StringFlag{Name: "speakers_file_path", Local: true, Usage: "a Coqui model's speaker or d-vector `FILE` (default: as its config says)"}
}

func configFlag() cli.Flag {
	return &cli.StringFlag{Name: "config_path", Local: true, Aliases: []string{"config"}, Usage: "a Coqui model's config `FILE` (default: the one beside it)"}
}

func vocoderConfigFlag() cli.Flag {
	return &cli.StringFlag{Name: "vocoder_config_path", Local: true, Usage: "a Coqui vocoder's config `FILE` (default: the one beside it)"}
}

func seedFlag() cli.Flag {
	return &cli.Uint64Flag{Name: "seed", Local: true, Usage: "the same input and seed `N` give the same audio"}
}

func floatFlag() cli.Flag {
	return &cli.BoolFlag{Name: "float", Local: true, Usage: "write 32-bit floats instead of 16-bit integers", HideDefault: true}
}

func sampleFormat(c *cli.Command) audio.Format {
	if c.Bool("float") {
		return audio.Float32
	}
	return audio.PCM16
}

func deviceFlags() []cli.Flag {
	return []cli.Flag{
		command.DeviceFlag(),
		&cli.BoolFlag{Name: "use_cuda", Local: true, Usage: "true is --device cuda, and false --device cpu", HideDefault: true},
		&cli.StringFlag{Name: "precision", Local: true, Value: "bf16", Usage: "`bf16` uses 16 bits where that is faster; fp32 never does"},
	}
}

func openVoice(c *cli.Command) (*synth.Synthesizer, error) {
	options, err := readOptions(c)
	if err != nil {
		return nil, err
	}
	return synth.Open(options)
}

// readOptions gathers the flags that say what to load. A command need not have them all.
func readOptions(c *cli.Command) (synth.Options, error) {
	o := synth.Options{
		ModelPath: c.String("model_path"), ConfigPath: c.String("config_path"), SpeakersPath: c.String("speakers_file_path"),
		VocoderPath: c.String("vocoder_path"), VocoderConfigPath: c.String("vocoder_config_path"),
		Device: c.String("device"), Precision: c.String("precision"), Warn: warn,
	}
	if c.IsSet("use_cuda") {
		implied := device.CPU
		if c.Bool("use_cuda") {
			implied = device.CUDA
		}
		if o.Device != device.Auto && o.Device != implied {
			return o, fmt.Errorf("--use_cuda %t and --device %s contradict each other; drop one", c.Bool("use_cuda"), o.Device)
		}
		o.Device = implied
	}
	return o, nil
}
