package cuda

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// debugVariable names the environment variable that lists debugging switches.
const debugVariable = "SYRINX_CUDA_DEBUG"

// Switches returns that variable's name, and its words that change how a step runs.
func Switches() (variable string, words []string) {
	byWord := new(switches).byWord()
	delete(byWord, "plan")
	return debugVariable, slices.Sorted(maps.Keys(byWord))
}

type switches struct {
	plan    bool // print each program's plan before its first run
	serial  bool // no CUDA graphs; wait for each step, so that an error names it
	linear  bool // CUDA graphs in which no steps overlap
	tight   bool // the least memory, in which few steps can overlap
	noDNN   bool // generated kernels for all convolutions
	noMerge bool // a launch for each step
	noBatch bool // a launch for each small kernel outside loops
	noMMA   bool // no tensor cores in generated kernels
}

func (s *switches) byWord() map[string]*bool {
	return map[string]*bool{
		"plan":    &s.plan,
		"serial":  &s.serial,
		"linear":  &s.linear,
		"tight":   &s.tight,
		"nocudnn": &s.noDNN,
		"nomerge": &s.noMerge,
		"nobatch": &s.noBatch,
		"nomma":   &s.noMMA,
	}
}

func parseSwitches(list string) (s switches, err error) {
	byWord := s.byWord()
	for _, word := range strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' }) {
		if byWord[word] == nil {
			return s, fmt.Errorf("%s has %q; it takes %s, separated by commas",
				debugVariable, word, strings.Join(slices.Sorted(maps.Keys(byWord)), ", "))
		}
		*byWord[word] = true
	}
	return s, nil
}
