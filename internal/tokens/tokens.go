// Package tokens estimates how many tokens a text takes. Bills come from the
// provider's usage, never from here. It touches neither disk nor network.
package tokens

// bytesPerToken lies between prose (about 4.5) and code or JSON (about 3.5).
const bytesPerToken = 4

// Estimate guesses the tokens in a text of the given length, at no cost.
func Estimate(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }
