package cpu

import (
	"testing"

	"github.com/syrinx-tts/syrinx/graph"
)

func TestBorrowedDataIsTheCallersOncePulled(t *testing.T) {
	d := New(Options{Borrow: func(*graph.Variable) bool { return true }})
	defer d.Close()
	g, v := graph.New(), graph.NewVariable("count", 1<<16)
	g.Assign(v, g.Read(v).Plus(1))
	program, err := d.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	run := func(...*graph.Variable) error {
		_, err := program.Run(nil)
		return err
	}
	overwrite := func(...*graph.Variable) error {
		v.Data[0] = 10
		return nil
	}
	for i, step := range []struct {
		do   func(...*graph.Variable) error
		want float32
	}{
		{run, 1}, {d.Peek, 1}, {run, 2}, // in place
		{d.Pull, 2}, {overwrite, 10}, {run, 10}, {d.Peek, 3}, // a copy
		{overwrite, 10}, {d.Push, 10}, {run, 10}, {d.Pull, 11},
	} {
		if err := step.do(v); err != nil || v.Data[0] != step.want {
			t.Fatalf("after call %d the host has %v, want %v (%v)", i, v.Data[0], step.want, err)
		}
	}
}
