// Package ints has the whole-number arithmetic that sizes and shapes need.
package ints

import "math/bits"

// CeilDiv divides by a positive d, rounding up.
func CeilDiv(n, d int) int {
	if n <= 0 {
		return n / d
	}
	return (n + d - 1) / d
}

// RoundUp returns the least multiple of a positive unit that is at least n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// PowerOfTwo returns the least power of two that is at least a positive n.
func PowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

// GCD returns the greatest common divisor.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
