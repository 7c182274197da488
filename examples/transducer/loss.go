package main

import (
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
)

// transducerLoss gives each row's negative log-likelihood over all alignments. It
// takes log-probabilities [rows, frames, labels+1, symbols], the labels [rows,
// labels], and the true numbers of frames and of labels [rows].
var transducerLoss = &graph.HostOp{
	Name: "transducer loss",
	Forward: func(in []graph.Tensor, out graph.Tensor) error {
		for row := range out.Data {
			_, total := newLattice(in, row).reach()
			out.Data[row] = float32(-total)
		}
		return nil
	},
	// A move's gradient is minus the probability that the alignment makes it. That
	// is handed back from the end of the lattice, in proportion to each way in.
	Backward: func(in []graph.Tensor, outGrad graph.Tensor, inGrads []graph.Tensor) error {
		for row, grad := range outGrad.Data {
			l := newLattice(in, row)
			reach, _ := l.reach()
			visits := make([]float64, len(reach))
			visits[len(visits)-1] = 1
			for _, m := range slices.Backward(l.moves) {
				share := visits[m.to] * math.Exp(reach[m.from]+float64(l.scores[m.score])-reach[m.to])
				visits[m.from] += share
				inGrads[0].Data[m.score] = -grad * float32(share)
			}
		}
		return nil
	},
}

// A lattice has a node for each frame and count of labels emitted, and a last one
// for the end. An alignment is a path of moves through it.
type lattice struct {
	nodes  int
	moves  []move // in order of their first node
	scores []float32
}

// A move emits a label, or a blank to get to the next frame. Its log-probability is scores[score].
type move struct{ from, to, score int }

func newLattice(in []graph.Tensor, row int) lattice {
	shape, labels := in[0].Shape, in[1].Data[row*in[1].Shape[1]:]
	frames, columns := int(in[2].Data[row]), int(in[3].Data[row])+1
	l := lattice{nodes: frames*columns + 1, scores: in[0].Data}
	for t := range frames {
		for u := range columns {
			node, scores := t*columns+u, ((row*shape[1]+t)*shape[2]+u)*shape[3]
			if u+1 < columns {
				l.moves = append(l.moves, move{node, node + 1, scores + int(labels[u])})
			}
			if t+1 < frames || u+1 == columns {
				l.moves = append(l.moves, move{node, min(node+columns, l.nodes-1), scores + blank})
			}
		}
	}
	return l
}

// reach returns the log-probability of getting to each node, and to the end.
func (l lattice) reach() (nodes []float64, end float64) {
	nodes = make([]float64, l.nodes)
	for i := 1; i < l.nodes; i++ {
		nodes[i] = math.Inf(-1)
	}
	for _, m := range l.moves {
		a, b := nodes[m.to], nodes[m.from]+float64(l.scores[m.score])
		nodes[m.to] = max(a, b) + math.Log1p(math.Exp(-math.Abs(a-b)))
	}
	return nodes, nodes[l.nodes-1]
}
