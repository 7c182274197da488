package config

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xrash/smetrics"
)

// The lists below apply only to keys that no decoded struct declares. * is any list position.

// inertKeys change nothing here, whatever their value: Coqui never reads them either, or
// they steer its own machinery, or they belong to a switch that is declared or refused.
const inertKeys = `
	model run_name run_description project_name github_branch restore_path model_args _supports_cloning
	logger_uri wandb_entity dashboard_logger model_param_stats log_model_step plot_step print_eval
	distributed_backend distributed_url use_grad_scaler allow_tf32 apex_amp_level
	cudnn_enable cudnn_deterministic cudnn_benchmark
	num_loader_workers num_eval_loader_workers precompute_num_workers
	compute_input_seq_cache phoneme_cache_path use_cache compute_f0 compute_energy compute_linear_spec
	audio.pitch_fmin audio.pitch_fmax audio.do_amp_to_db_linear
	datasets.*.meta_file_attn_mask characters.vocab_dict
	num_chars memory_size windowing speaker_embedding_dim out_channels decoder_output_dim shuffle batch_group_size
	ddc_r attention_heads gst gst_style_input capacitron_vae num_speakers speakers_file d_vector_file d_vector_dim
	gst.gst_use_speaker_embedding
	speaker_weighted_sampler_alpha language_weighted_sampler_alpha length_weighted_sampler_alpha`

// inertVocoderKeys are inherited by Coqui's GAN configs and never read.
const inertVocoderKeys = `
	wd lr lr_scheduler lr_scheduler_params pad_short use_pqmf test_sentences_file`

// neutralValues are Coqui's keys that do change a run, each with the value at which it
// asks for nothing. Where the feature is missing, any other value is refused.
var neutralValues = constant(`{
	"use_capacitron_vae": false, "bidirectional_decoder": false, "double_decoder_consistency": false,
	"use_gst": false, "use_speaker_embedding": false, "use_d_vector_file": false,
	"use_forward_attn": false, "forward_attn_mask": false, "transition_agent": false, "attention_win": false,
	"encoder_in_features": 512, "decoder_in_features": 512, "gradual_training": [], "reinit_layers": [],
	"use_speaker_weighted_sampler": false, "use_language_weighted_sampler": false,
	"use_length_weighted_sampler": false, "use_noise_augment": false, "start_by_longest": false,
	"drop_last": false, "save_all_best": false, "save_on_interrupt": true, "run_eval_steps": null,
	"eval_split_max_size": null, "test_sentences_file": "", "feature_path": "", "conv_pad": 0,
	"diff_samples_for_G_and_D": false, "loss_masking": true,
	"lr_scheduler_params.last_epoch": -1, "lr_scheduler_gen_params.last_epoch": -1,
	"lr_scheduler_disc_params.last_epoch": -1,
	"datasets.*.phonemizer": "", "datasets.*.language": ""
}`).fields

// undeclaredKeys returns the keys accepted without a field, each with its one allowed value or nil for any.
func (d *Document) undeclaredKeys() map[string]*node {
	accepted := maps.Clone(neutralValues)
	inert := inertKeys
	if d.isVocoder() {
		inert += inertVocoderKeys
	}
	for key := range strings.FieldsSeq(inert) {
		accepted[key] = nil
	}
	return accepted
}

var listPosition = regexp.MustCompile(`\.\d+\.`)

// checkKeys reports, at any depth, the keys of decoded structs that nothing declares.
func (dec *decoder) checkKeys(key string, n *node, accepted map[string]*node) {
	for i, item := range n.items {
		dec.checkKeys(join(key, strconv.Itoa(i)), item, accepted)
	}
	declared, isStruct := dec.declared[n]
	for _, name := range n.keys() {
		full, field := join(key, name), n.fields[name]
		if !isStruct || slices.Contains(declared, name) {
			dec.checkKeys(full, field, accepted)
			continue
		}
		neutral, ok := accepted[listPosition.ReplaceAllString(full, ".*.")]
		switch {
		case strings.Contains(name, "."):
			dec.report(field, "unknown key %.80q; in a file, write each part of a dotted key as a block of its own", name)
		case !ok:
			dec.report(field, "unknown key %.80q; %s", full, dec.advice(key, name, declared, accepted))
		case neutral != nil && field.given() && !field.equal(neutral):
			dec.report(field, "%s is %s, which is not supported; set it to %s or remove it",
				label(full, field), field.describe(), neutral.json(""))
		}
	}
}

func (n *node) equal(other *node) bool {
	return n.float() == other.float() || bytes.Equal(n.json(""), other.json(""))
}

// advice suggests the key nearest to name, among those of its block.
func (dec *decoder) advice(key, name string, declared []string, accepted map[string]*node) string {
	const longestKey = 64
	if len(name) > longestKey || len(dec.problems) > 10*maxProblems {
		return "remove it"
	}
	candidates := slices.Sorted(slices.Values(declared))
	for _, full := range slices.Sorted(maps.Keys(accepted)) {
		if rest, ok := strings.CutPrefix(full, join(key, "")); ok && !strings.Contains(rest, ".") {
			candidates = append(candidates, rest)
		}
	}
	if len(candidates) == 0 {
		return "remove it"
	}
	distance := func(candidate string) int {
		return smetrics.WagnerFischer(strings.ToLower(name), strings.ToLower(candidate), 1, 1, 1)
	}
	nearest := slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > max(2, len(name)/3) {
		return "remove it, or move it to its block (the nearest key here is " + strconv.Quote(join(key, nearest)) + ")"
	}
	return "did you mean " + strconv.Quote(join(key, nearest)) + "?"
}
