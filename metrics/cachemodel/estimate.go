package cachemodel

import "github.com/thermos-proxy/thermos/internal/conv"

// tolerance is how far a count may lie from one worked out from bytes: tokens per byte vary along a prompt.
func tolerance(tokens, slack int) int { return slack + tokens/4 }

// Estimate returns the usage of a request that was never sent, given its outcome
// other. billed is what the provider reported for the request that went in its
// place, whose outcome is sent.
//
// The provider's figures outrank the model. Where it held less than the model
// says, other loses as much. Where it held what the model knows nothing of,
// other is taken to be just as warm, so that no saving rests on forgetting.
func Estimate(billed conv.Usage, sent, other *Outcome) conv.Usage {
	usage := billed
	usage.Input, usage.CacheRead, usage.CacheWrite, usage.CacheWriteLong = other.Prompt, 0, 0, 0
	if !billed.CacheKnown {
		return usage
	}
	usage.CacheRead = max(0, min(estimateRead(billed, sent, other), other.stored))
	usage.Input -= usage.CacheRead
	writesAreFree := sent.fee && billed.CacheWrite+billed.CacheWriteLong == 0 && sent.stored-billed.CacheRead > sent.slack
	if other.fee && !writesAreFree {
		usage.CacheWriteLong = max(0, other.storedLong-usage.CacheRead)
		usage.CacheWrite = other.stored - usage.CacheRead - usage.CacheWriteLong
		usage.Input = other.Prompt - other.stored
	}
	return usage
}

func estimateRead(billed conv.Usage, sent, other *Outcome) int {
	read, predicted, guess := billed.CacheRead, sent.Read, other.Read
	beyond := func(predicted int) bool { return read > predicted+tolerance(predicted, sent.slack) }
	if read > 0 && (other.blind || beyond(sent.stale)) {
		asWarm := other.Prompt - (billed.Prompt() - read)
		return max(guess, (asWarm+other.step-1)/other.step*other.step)
	}
	if beyond(predicted) {
		predicted, guess = sent.stale, other.stale
	}
	// Being one step out is a matter of where a prompt happens to end, and says nothing of another prompt.
	if predicted == 0 || read > 0 && guess != predicted && max(read-predicted, predicted-read) <= sent.step {
		return guess
	}
	if guess < predicted || read < predicted-tolerance(predicted, sent.slack) {
		return guess * read / predicted
	}
	// Both prompts end alike, so the model errs on both by the same number of tokens.
	return guess + read - predicted
}

// Agrees reports whether two caches served the same request alike.
func (o *Outcome) Agrees(other *Outcome) bool { return o.Read == other.Read && o.stale == other.stale }

// Served returns usage as it would be had lost more of its tokens been read from the cache.
func Served(usage conv.Usage, lost int) conv.Usage {
	for _, from := range [...]*int{&usage.CacheWriteLong, &usage.CacheWrite, &usage.Input} {
		moved := min(*from, lost)
		*from, usage.CacheRead, lost = *from-moved, usage.CacheRead+moved, lost-moved
	}
	return usage
}
