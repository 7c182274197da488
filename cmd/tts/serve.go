package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/server"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name: "serve", Usage: "speak over HTTP, with Coqui's and MaryTTS's routes and a page to try",
		UsageText: command.Usage("tts serve --model_path PATH [options]",
			"tts serve --model_path runs/voice --vocoder_path runs/vocoder --port 5002"),
		Flags: slices.Concat(voiceFlags(), vocoderFlags(), []cli.Flag{
			&cli.StringFlag{Name: "host", Value: "127.0.0.1", Usage: "the `ADDRESS` to listen on; 0.0.0.0 lets in anyone who can reach this machine"},
			&cli.IntFlag{Name: "port", Value: 5002, Usage: "the port `N`; 0 picks a free one"},
			&cli.IntFlag{Name: "max_text", Value: 5000, Usage: "refuse a text of more than `N` characters"},
			&cli.IntFlag{Name: "max_requests", Value: 32, Usage: "refuse a request while `N` others are being spoken"},
			&cli.StringFlag{Name: "speaker_idx", Usage: "the speaker's `NAME`, for a request that gives none"},
			&cli.StringFlag{Name: "locale", Value: "en", Usage: "the `LOCALE` that MaryTTS clients are told"},
			seedFlag(),
			// Coqui's, which change nothing here.
			&cli.BoolFlag{Name: "debug", Hidden: true}, &cli.BoolFlag{Name: "show_details", Hidden: true},
		}, deviceFlags()),
		Action: serve,
	}
}

func serve(ctx context.Context, c *cli.Command) error {
	if err := checkServeFlags(c); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(c.String("host"), strconv.Itoa(c.Int("port"))))
	if err != nil {
		return fmt.Errorf("%w; choose another --port or --host", err)
	}
	defer listener.Close()
	voice, err := openVoice(c)
	if err != nil {
		return err
	}
	defer voice.Close()
	s, err := server.New(voice, server.Options{
		Speaker: c.String("speaker_idx"), Seed: c.Uint64("seed"), Locale: c.String("locale"),
		MaxText: c.Int("max_text"), MaxRequests: c.Int("max_requests"), Log: log.New(os.Stderr, "", log.LstdFlags),
	})
	if err != nil {
		return err
	}
	if err := voice.WarmUp(ctx); err != nil {
		return err
	}
	if !server.IsLoopback(listener) {
		warn("the server has no password, and anyone who can reach this machine can use it")
	}
	fmt.Printf("Listening on http://%s\n", listener.Addr())
	return s.Serve(ctx, listener)
}

func checkServeFlags(c *cli.Command) error {
	for _, limit := range []struct {
		flag      string
		low, high int
	}{{"port", 0, 65535}, {"max_text", 1, 1_000_000}, {"max_requests", 1, 10_000}} {
		if n := c.Int(limit.flag); n < limit.low || n > limit.high {
			return fmt.Errorf("--%s is %d; it must be from %d to %d", limit.flag, n, limit.low, limit.high)
		}
	}
	switch {
	case c.String("host") == "": // which would mean every address
		return errors.New("--host is empty; give an address, or drop it to serve this machine only")
	case len(strings.Fields(c.String("locale"))) != 1:
		return fmt.Errorf("--locale is %q; give one word, such as en_US", c.String("locale"))
	}
	return expectModels(c)
}
