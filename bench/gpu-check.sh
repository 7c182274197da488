#!/usr/bin/env bash
# Checks, times and trains on a machine that has a GPU, and needs neither Go nor a network.
set -uo pipefail

usage() {
	cat <<'END'
Where Go is:
  bench/gpu-check.sh build    writes carry/gpu-check.tar.xz; take it and the checkout to the GPU

Where the GPU is:
  bench/gpu-check.sh [CHECK...]           runs the checks in turn, or all; those joined by + run at once:
                                          conformance full_size golden sanitizer workers commands restarts
  bench/gpu-check.sh JOB [MODEL...]       on pwgan, mb-melgan, hifigan, tacotron2 (r 2) and tacotron2-r1:
      time       the training step's time and memory, and the time of synthesis
      profile    the training step by op and layer
      switches   the training step's time under each word of SYRINX_CUDA_DEBUG (or of WORDS)
      bench      beside PyTorch, whose tuned mode compiles for minutes
      project    a projection of the step on 4 and 8 GPUs
  bench/gpu-check.sh train CONFIG FOLDER [FLAG...]
      trains on FOLDER (metadata.csv and wavs/), with any flags of distribute, and then speaks or
      resynthesises the held-out clips

Settings, from the environment:
  RESULTS   the folder for checks.log, bench.log and speech (bin/gpu-check)
  TOTAL     seconds after which checks and jobs are stopped, with their results so far kept (540)
  LIMIT     seconds that one test may take (200)
  WORDS     for switches, such as "linear nomma,nobatch"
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
limit=${LIMIT:-200}
deadline=$(($(date +%s) + ${TOTAL:-540}))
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
		go test -c -vet=off -ldflags='-s -w' -o "$stage/" ./internal/{backend/cuda{,/kernel},profile} ./{nn,vocoder,tacotron,cmd/distribute,examples} &&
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

# in_time SECONDS COMMAND... stops the command after so many seconds, or at the deadline. It runs in a session of its
# own, which is then ended: a worker left on the GPU would spoil all later timings.
in_time() {
	local left=$((deadline - $(date +%s))) status=124 session
	if ((left > 0)); then
		setsid timeout -k 5 $((left < $1 ? left : $1)) "${@:2}" &
		session=$!
		trap 'pkill -KILL -s $session' INT TERM
		wait $session
		status=$?
		pkill -KILL -s $session
	fi
	((status == 124 || status == 137)) && echo "--- FAIL: out of time"
	return $status
}

# run_test PACKAGE TEST [WRAPPER...] runs a test in its package's folder, where it looks for its data.
run_test() (
	cd "$root/$1" && in_time "$limit" "${@:3}" "$bin/${1##*/}.test" -test.v -test.run "^${2//\//\$/^}\$" 2>&1 | sed -u "s|^|$2: |"
)

# run_tests PATTERN PACKAGE... runs all that match at once. Each has a process of its own, because a fault in a kernel
# fails all later work in the same one.
run_tests() {
	local package name started=()
	for package in "${@:2}"; do
		for name in $(cd "$root/$package" && "$bin/${package##*/}.test" -test.list . | grep -P "^Test($1)"); do
			run_test "$package" "$name" &
			started+=($!)
		done
	done
	wait_for_all "${started[@]}"
}

check_conformance() {
	local precision started=()
	for precision in fp32 bf16; do
		run_test internal/backend/cuda TestGPUConformance/$precision &
		started+=($!)
	done
	run_tests 'GPU(?!Conformance$|FullSize|Workers)|MergedScans|TensorCoresInScans' internal/backend/cuda{,/kernel} &
	wait_for_all "${started[@]}" $!
}

check_full_size() { run_tests 'GPUFullSize|Devices$' internal/backend/cuda{,/kernel} internal/profile; }
check_golden() { run_tests '.*(Golden|Formulas|Imported|Reconstructs|BackEnds|BFloat16|TeacherForcing)' nn vocoder tacotron; }
check_workers() { run_tests GPUWorkers internal/backend/cuda; }
check_commands() { run_tests 'GPU(?!.*Restarted)' cmd/distribute examples; }
check_restarts() { run_tests 'GPU.*Restarted' cmd/distribute; }

check_sanitizer() {
	local sanitizer
	if ! sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer); then
		echo "compute-sanitizer is not on the PATH; it comes with the CUDA toolkit"
		return 1
	fi
	# The libraries probe the driver with calls that are meant to fail.
	local started=() sanitize=("$sanitizer" --error-exitcode 1 --report-api-errors no)
	run_test internal/backend/cuda TestGPUConformance "${sanitize[@]}" --tool memcheck &
	started+=($!)
	run_test internal/backend/cuda/kernel TestMergedScans "${sanitize[@]}" --tool racecheck &
	started+=($!)
	run_test internal/backend/cuda TestGPUTensorCores "${sanitize[@]}" --tool memcheck &
	wait_for_all "${started[@]}" $!
}

wait_for_all() {
	local job status=0
	for job; do
		wait "$job" || status=1
	done
	return $status
}

# first_failures shows the first complaint and the first failed case of each test that failed.
first_failures() {
	grep -v -E -e '=== [A-Z]+ |--- (PASS|SKIP)|: (PASS|FAIL)$' | awk -F : '
		/--- FAIL/ { if (!($1 in failed) || gsub("/", "/") > depth[$1]) { failed[$1] = $0; depth[$1] = gsub("/", "/") }; next }
		!($1 in said) { said[$1] = $0 }
		/: (panic|fatal error|SIG[A-Z]+):/ { failed[$1] = $0; depth[$1] = 99 }
		END { for (test in failed) print failed[test] "\n" said[test]; if (!length(failed)) for (test in said) print said[test] }' |
		grep . | head -n 8 | cut -c 1-200
}

# check adds its log to checks.log, and shows the start of each failure.
check() {
	local log=$bin/check-$1.log verdict=FAIL
	SECONDS=0
	"check_$1" >"$log" 2>&1 && grep -q -e '--- PASS' "$log" && verdict='ok  '
	{
		flock 9
		echo "$verdict  $1 (${SECONDS}s)" >&9
		echo "$verdict  $1 (${SECONDS}s)"
		sort -s -t : -k 1,1 "$log" | grep -v -e '=== [A-Z]* ' | head -c 2000000 >&9
		[[ $verdict == FAIL ]] && first_failures <"$log"
	} 9>>"$results/checks.log"
	[[ $verdict != FAIL ]]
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

# measure JOB [MODEL...] runs the benchmark, which finds its programs and recipes from the checkout's root.
measure() {
	cd "$root" && SYRINX_CACHE=${SYRINX_CACHE:-$bin/cache} in_time "${TOTAL:-540}" \
		"$bin/bench" -python "$python" -runs 20 ${WORDS:+-words "$WORDS"} -job "$@" 2>&1 | tee -a "$results/bench.log"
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
	local run=$1 launcher stop
	SECONDS=0
	"$bin/distribute" --out "$run" "${@:2}" &
	launcher=$!
	while kill -0 $launcher 2>/dev/null && [[ ! -s $run/metrics.jsonl ]]; do sleep 0.2; done
	[[ -s $run/metrics.jsonl ]] && echo "Start-up took ${SECONDS}s."
	stop=$((SECONDS + ${TRAIN:-60}))
	while kill -0 $launcher 2>/dev/null && ((SECONDS < stop)); do sleep 0.2; done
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
bench) measure compare "${@:2}" ;;
time | profile | switches | project) measure "$@" ;;
train) train "${@:2}" ;;
'') checks conformance+full_size+golden workers+restarts commands+sanitizer ;;
*) checks "$@" ;;
esac
