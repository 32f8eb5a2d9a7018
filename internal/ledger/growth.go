package ledger

import (
	"math/bits"
	"slices"
	"time"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// Growth describes a client's history, so that the next request can tell
// whether it only grew. Reasoning is left out: many clients drop it.
type Growth struct {
	// Messages and Blocks are the history's length.
	Messages int `json:"messages"`
	Blocks   int `json:"blocks"`
	// Prefixes are running sums of the content: up to the last block, the one before it, and so on.
	Prefixes []uint32 `json:"prefixes"`
	// Temporary counts the blocks at the end that the client took back last time.
	Temporary int `json:"temporary,omitzero"`
	// Reuse has a bit for each recent request, the newest lowest, that extended
	// the one before it within the cache's lifetime.
	Reuse uint8 `json:"reuse,omitzero"`
}

// maxTemporary is the longest tail that counts as temporary and not as an edit of the history.
const maxTemporary = 3

// runningSums returns the sum of each prefix of the history's blocks, the empty one first.
func runningSums(history []*conv.Message) []uint32 {
	sums := make([]uint32, 1, 2*len(history)+1)
	var sum uint64
	for _, m := range history {
		for _, b := range m.Blocks {
			if b.Kind != conv.Reasoning {
				sum = bits.RotateLeft64(sum, 23)*0x9E3779B97F4A7C15 + b.Sum.Short()
				sums = append(sums, uint32(sum>>32))
			}
		}
	}
	return sums
}

// grow describes history as the successor of parent, which may be nil.
func grow(history []*conv.Message, parent *Turn, now time.Time, ttl time.Duration) Growth {
	sums := runningSums(history)
	g := Growth{Messages: len(history), Blocks: len(sums) - 1}
	g.Prefixes = slices.Clone(sums[max(0, g.Blocks-maxTemporary):])
	slices.Reverse(g.Prefixes)
	if parent == nil {
		return g
	}
	before := parent.Growth
	if before.Blocks == g.Blocks && slices.Equal(before.Prefixes, g.Prefixes) {
		return before
	}
	g.Reuse = before.Reuse << 1
	for taken, sum := range before.Prefixes {
		if n := before.Blocks - taken; n > 0 && n < len(sums) && sums[n] == sum {
			if g.Temporary = taken; now.Sub(parent.Time) < ttl {
				g.Reuse |= 1
			}
			break
		}
	}
	return g
}
