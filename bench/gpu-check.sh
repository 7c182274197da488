#!/usr/bin/env bash
# Checks, times and trains on a machine that has a GPU, and needs neither Go nor a network.
set -uo pipefail

usage() {
	cat <<'END'
Where Go is:
  bench/gpu-check.sh build    writes carry/gpu-check.tar.xz; take it and the checkout to the GPU

Where the GPU is:
  bench/gpu-check.sh [CHECK...]           runs the checks in turn, or all; those joined by + run at once:
                                          conformance full_size golden sanitizer workers commands
  bench/gpu-check.sh bench [MODEL...]     times pwgan, mb-melgan, hifigan and tacotron2 beside PyTorch
  bench/gpu-check.sh profile [MODEL...]   the same training steps, by op and layer
  bench/gpu-check.sh train CONFIG FOLDER [FLAG...]
      trains on FOLDER (metadata.csv and wavs/), with any flags of distribute, and then speaks or
      resynthesises the held-out clips

Settings, from the environment:
  RESULTS   the folder for logs and speech (bin/gpu-check)
  LIMIT     seconds that a check may take (240)
  TRAIN     seconds of training, from the first step (60)
  HELD_OUT  the lines at the end of metadata.csv that training does not see (40)
  VOCODER   a vocoder for Tacotron2, such as bin/runs/hifigan (else Griffin-Lim)
  PYTHON    one that has PyTorch (python3)
END
}

root=$(cd "$(dirname "$0")/.." && pwd) || exit
bin=$root/bin
archive=$root/carry/gpu-check.tar.xz
results=$(realpath -m "${RESULTS:-$bin/gpu-check}")
limit=${LIMIT:-240}
python=${PYTHON:-python3}

die() {
	echo "$*" >&2
	exit 2
}

build() {
	local stage
	stage=$(mktemp -d) && cd "$root" && mkdir -p carry || return
	export CGO_ENABLED=0 GOOS=linux GOARCH=${GOARCH:-amd64}
	go build -ldflags='-s -w' -o "$stage/" ./cmd/... ./bench ./examples/{transducer,changedtacotron} &&
		go test -c -vet=off -ldflags='-s -w' -o "$stage/" ./internal/{backend/cuda,profile} ./{nn,vocoder,tacotron,cmd/distribute,examples} &&
		# The programs share most of their code, which one long window finds.
		tar -C "$stage" --sort=name -c . | xz -T1 --lzma2=preset=3,dict=64MiB >"$archive"
	local status=$?
	rm -r "$stage"
	((status == 0)) && du -h "$archive"
}

unpack() {
	[[ -f $archive ]] || die "$archive is missing; run '$0 build' on a machine with Go, and copy it here"
	local sum
	sum=$(sha256sum <"$archive")
	if [[ $sum != "$(cat "$bin/gpu-check.sum" 2>/dev/null)" ]]; then
		mkdir -p "$bin" && tar -C "$bin" --no-overwrite-dir -xJf "$archive" && echo "$sum" >"$bin/gpu-check.sum"
	fi
}

# use_torch_libraries makes all five libraries those of the baseline, whatever else is installed.
use_torch_libraries() {
	[[ -v SYRINX_CUDA_LIBS ]] || SYRINX_CUDA_LIBS=$("$python" -c '
import glob, nvidia
print(":".join(lib for path in nvidia.__path__ for lib in sorted(glob.glob(path + "/*/lib"))))' 2>/dev/null)
	export SYRINX_CUDA_LIBS
}

# run_tests PACKAGE PATTERN [WRAPPER...] runs a package's tests in its folder, where they look for their data.
run_tests() (
	cd "$root/$1" && "${@:3}" "$bin/${1##*/}.test" -test.v -test.timeout "${limit}s" -test.run "$2"
)

check_conformance() { run_tests internal/backend/cuda '^TestGPU(Conformance|RandomConvolutions)$'; }
check_full_size() { run_tests internal/backend/cuda '^TestGPUFullSize$' && run_tests internal/profile '^TestDevices$'; }
check_workers() { run_tests internal/backend/cuda '^TestGPUWorkersAgreeWithOne$'; }
check_commands() { together_tests '^TestGPU' cmd/distribute examples; }
check_golden() { together_tests 'Golden|Formulas|Imported|Reconstructs|BackEnds|BFloat16|TeacherForcing' nn vocoder tacotron; }

check_sanitizer() {
	local sanitizer
	if ! sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer); then
		echo "compute-sanitizer is not on the PATH; it comes with the CUDA toolkit"
		return 1
	fi
	# The libraries probe the driver with calls that are meant to fail.
	run_tests internal/backend/cuda '^TestGPUConformance$' "$sanitizer" --tool memcheck --error-exitcode 1 --report-api-errors no
}

# together_tests PATTERN PACKAGE... runs several packages' tests at once.
together_tests() {
	local package started=()
	for package in "${@:2}"; do
		(run_tests "$package" "$1" 2>&1 | sed -u "s|^|$package: |") &
		started+=($!)
	done
	wait_for_all "${started[@]}"
}

wait_for_all() {
	local job status=0
	for job; do
		wait "$job" || status=1
	done
	return $status
}

check() {
	local log=$results/$1.log
	SECONDS=0
	if "check_$1" >"$log" 2>&1 && grep -q -e '--- PASS' "$log"; then
		echo "ok    $1 (${SECONDS}s)"
	else
		echo "FAIL  $1 (${SECONDS}s), see $log"
		grep -v -E -e '=== [A-Z]+ ' -e '--- PASS' "$log" | head -n 12 | cut -c 1-250
		return 1
	fi
}

# checks runs every check, even if an earlier one fails.
checks() {
	local group name status=0
	for group; do
		for name in ${group//+/ }; do
			declare -F "check_$name" >/dev/null || die "there is no check '$name'; see $0 --help"
		done
	done
	for group; do
		local started=()
		for name in ${group//+/ }; do
			check "$name" &
			started+=($!)
		done
		wait_for_all "${started[@]}" || status=1
	done
	return $status
}

# measure NAME FLAG... runs the benchmark, which finds its programs and recipes from the checkout's root.
measure() {
	cd "$root" && "$bin/bench" -python "$python" -runs 20 "${@:2}" 2>&1 | tee -a "$results/$1.log"
}

# link_clips FOLDER TO gives the folder TO the recordings that its metadata.csv lists.
link_clips() {
	mkdir "$2/wavs" && cut -d '|' -f 1 "$2/metadata.csv" | while read -r id; do
		for file in "$1/wavs/$id".{wav,flac}; do
			[[ -f $file ]] && printf '%s\0' "$file" && break
		done
	done | xargs -0 -r ln -s -t "$2/wavs"
	[[ $(find "$2/wavs" -type l | wc -l) == $(wc -l <"$2/metadata.csv") ]] || die "$1/wavs lacks ID.wav or ID.flac for some lines of metadata.csv"
}

# split_corpus FOLDER TO makes the corpora TO/seen and TO/unseen.
split_corpus() {
	local count=${HELD_OUT:-40}
	mkdir "$2"/{seen,unseen} || return
	grep '|' "$1/metadata.csv" | head -n "-$count" >"$2/seen/metadata.csv"
	grep '|' "$1/metadata.csv" | tail -n "$count" >"$2/unseen/metadata.csv"
	[[ -s $2/seen/metadata.csv ]] || die "$1/metadata.csv needs more than HELD_OUT=$count lines of id|text"
	link_clips "$1" "$2/seen" && link_clips "$1" "$2/unseen"
}

# train_for RUN FLAG... stops training TRAIN seconds after its first step. The run then saves, and exits with 130.
train_for() {
	local run=$1 launcher deadline
	SECONDS=0
	"$bin/distribute" --out "$run" "${@:2}" &
	launcher=$!
	while kill -0 $launcher 2>/dev/null && [[ ! -s $run/metrics.jsonl ]]; do sleep 0.2; done
	[[ -s $run/metrics.jsonl ]] && echo "Start-up took ${SECONDS}s."
	deadline=$((SECONDS + ${TRAIN:-60}))
	while kill -0 $launcher 2>/dev/null && ((SECONDS < deadline)); do sleep 0.2; done
	kill -TERM $launcher 2>/dev/null
	wait $launcher || (($? == 130))
}

# speak MODEL CORPUS TO and resynthesise MODEL CORPUS TO write TO/ID.wav for each clip.
speak() {
	"$bin/tts" --text_file "$2/metadata.csv" --model_path "$1" ${VOCODER:+--vocoder_path "$VOCODER"} --out_path "$3"
}

resynthesise() {
	# shellcheck disable=SC2016 # the inner shell expands them
	find "$2/wavs" -type l -printf '%f\0' | xargs -0 -P 8 -I {} \
		bash -c '"$1" vocode --vocoder_path "$2" "$3/$5" "$4/${5%.*}.wav"' - "$bin/tts" "$1" "$2/wavs" "$3" {}
}

train() {
	[[ -f ${1:-} && -f ${2:-}/metadata.csv ]] || die "train takes a config and a folder with metadata.csv and wavs/; see $0 --help"
	local name run work data render=resynthesise status
	name=$(basename "${1%.*}") run=$bin/runs/$name
	[[ ! -e $run ]] || die "$run is there from an earlier run; move or remove it"
	work=$run.data
	rm -rf "$work" && mkdir -p "$work/speech" && split_corpus "$(realpath "$2")" "$work" || return
	data=data_path=$work/seen/wavs
	if grep -qi '"model": *"tacotron' "$1"; then
		render=speak data=datasets.0.path=$work/seen
	fi
	train_for "$run" --config "$1" --set "$data" --set epochs=1000000 "${@:3}" || return
	# The last checkpoint, where the folder would give the best at its last evaluation.
	"$render" "$(printf '%s\n' "$run"/checkpoint_*.safetensors | sort -V | tail -n 1)" "$work/unseen" "$work/speech"
	status=$? # speech that never stops is a failure, but is still worth hearing
	tar -chzf "$results/$name.tar.gz" -C "$work" speech -C "$work/unseen" metadata.csv -C "$run" train.log metrics.jsonl &&
		tar -chzf "$results/$name-recordings.tar.gz" -C "$work/unseen" wavs || return
	echo "Took ${SECONDS}s in all. To judge it, unpack $results/$name.tar.gz and run: bench/wer.py metadata.csv speech"
	return $status
}

case ${1:-} in
-h | --help) usage && exit ;;
build)
	build
	exit
	;;
esac
unpack && mkdir -p "$results" || exit
use_torch_libraries
export SYRINX_TEST_BIN=$bin SYRINX_TEST_GPU=1 # a missing GPU then fails the tests, where it would skip them
case ${1:-} in
bench) measure bench "${@:2}" ;;
profile) measure profile -job profile "${@:2}" ;;
train) train "${@:2}" ;;
'') checks conformance+full_size+golden+sanitizer workers+commands ;;
*) checks "$@" ;;
esac
