package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

type kind int

const (
	null kind = iota
	boolean
	number
	text
	list
	block
)

// node is one value of a document. An absent key is a nil *node.
type node struct {
	kind    kind
	literal string // of a boolean or number, as JSON; of a text, the text itself
	items   []*node
	fields  map[string]*node
	line    int    // of its key; 0 for a value that translation or Set supplied
	set     bool   // it came from the command line
	written string // its key as the user wrote it, if translation has renamed it
}

// infinity is valid JSON that Python, too, reads as infinite. It is as long as the word.
const infinity = "1e999999"

func newBlock() *node { return &node{kind: block, fields: map[string]*node{}} }

func newText(s string) *node { return &node{kind: text, literal: s} }

// constant parses JSON that is part of this package.
func constant(source string) *node {
	n, err := parseJSON([]byte(source))
	if err != nil {
		panic(err)
	}
	n.visit(func(n *node) { n.line = 0 })
	return n
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

func (n *node) isTrue() bool { return n.is(boolean) && n.literal == "true" }

// given reports whether the key is present and not null.
func (n *node) given() bool { return n != nil && n.kind != null }

// str returns a text's value, and "" for anything else.
func (n *node) str() string {
	if !n.is(text) {
		return ""
	}
	return n.literal
}

// float returns a number's value, and NaN for anything else.
func (n *node) float() float64 {
	if !n.is(number) {
		return math.NaN()
	}
	f, _ := strconv.ParseFloat(n.literal, 64) // out of range gives an infinity
	return f
}

// keys returns a block's keys in the order of their lines.
func (n *node) keys() []string {
	keys := slices.Sorted(maps.Keys(n.fields))
	slices.SortStableFunc(keys, func(a, b string) int { return n.fields[a].line - n.fields[b].line })
	return keys
}

func (n *node) child(name string) *node {
	if n.is(block) {
		return n.fields[name]
	}
	if i, err := strconv.Atoi(name); n.is(list) && err == nil && i >= 0 && i < len(n.items) {
		return n.items[i]
	}
	return nil
}

// at follows a dotted key.
func (n *node) at(key string) *node {
	for name := range strings.SplitSeq(key, ".") {
		n = n.child(name)
	}
	return n
}

// take removes a dotted key and returns its value.
func (n *node) take(key string) *node {
	if parent, last, ok := strings.CutLast(key, "."); ok {
		n, key = n.at(parent), last
	}
	if !n.is(block) {
		return nil
	}
	value := n.fields[key]
	delete(n.fields, key)
	return value
}

// put stores value under a dotted key, making blocks on the way. A list grows by one item at most.
func (n *node) put(key string, value *node) error {
	name, rest, deeper := strings.Cut(key, ".")
	if deeper {
		child := n.child(name)
		if !child.given() {
			child = &node{set: value.set}
		}
		if err := child.put(rest, value); err != nil {
			return err
		}
		value = child
	}
	index, err := strconv.Atoi(name)
	if n.kind == null {
		n.kind, n.fields = block, map[string]*node{}
		if err == nil {
			n.kind = list
		}
	}
	switch {
	case n.kind == block:
		n.fields[name] = value
	case n.kind != list:
		return fmt.Errorf("%s has no part %q", n.describe(), name)
	case err != nil || index < 0 || index > len(n.items):
		return fmt.Errorf("found %q where a list needs a position from 0 to %d", name, len(n.items))
	case index == len(n.items):
		n.items = append(n.items, value)
	default:
		n.items[index] = value
	}
	return nil
}

func (n *node) visit(f func(*node)) {
	f(n)
	for _, item := range n.items {
		item.visit(f)
	}
	for _, field := range n.fields {
		field.visit(f)
	}
}

// plain converts n to what encoding/json gives for an any, with number converting the numbers.
func (n *node) plain(convert func(*node) any) any {
	switch n.kind {
	case boolean:
		return n.isTrue()
	case number:
		return convert(n)
	case text:
		return n.literal
	case list:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.plain(convert)
		}
		return items
	case block:
		fields := make(map[string]any, len(n.fields))
		for key, field := range n.fields {
			fields[key] = field.plain(convert)
		}
		return fields
	}
	return nil
}

func (n *node) json(indent string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(n.plain(func(n *node) any { return json.Number(n.literal) })); err != nil {
		panic(err) // both parsers give valid numbers
	}
	return bytes.TrimSpace(out.Bytes())
}

// describe shows a value briefly, for messages.
func (n *node) describe() string {
	switch n.kind {
	case list:
		return fmt.Sprintf("a list of %d", len(n.items))
	case block:
		return "a block of keys"
	case text:
		return fmt.Sprintf("the text %.60q", n.literal)
	}
	return fmt.Sprintf("%.60s", strings.Replace(string(n.json("")), infinity, "Infinity", 1))
}
