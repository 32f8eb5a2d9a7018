package warming

import (
	"math"
	"math/bits"
	"time"
)

// A pause runs from the start of one request to the start of the next. Only
// those that reach a first renewal are counted, in spans that double in length
// every second span. One that outlasts them all is taken never to end.
const spans = 14

// scale is the length at which pauses begin to count.
type scale time.Duration

// position returns how many spans a pause has lasted, from 0 to spans.
func (s scale) position(pause time.Duration) float64 {
	return min(2*math.Log2(max(float64(pause)/float64(s), 1)), spans)
}

func (s scale) horizon() time.Duration { return time.Duration(s) << (spans / 2) }

// tally counts, for each span, the pauses that were seen through it and those
// that ended in it. A pause that is still open counts for the spans behind it.
type tally struct{ seen, ended [spans]float32 }

// memory is the number of pauses at which a tally is halved, so that it follows a change of habit.
const memory = 512

// outlast counts a pause as having lasted through the spans from one to before another.
func (t *tally) outlast(from, to int) {
	for i := from; i < to; i++ {
		t.seen[i]++
	}
}

func (t *tally) halve() {
	for i := range spans {
		t.seen[i], t.ended[i] = t.seen[i]/2, t.ended[i]/2
	}
}

// habits are the pauses of one agent.
type habits struct {
	scale scale
	all   tally
	// kinds are told apart by whether a tool call is outstanding, and by each doubling of the prefix.
	kinds [2][8]tally
	// abandoned counts the prefixes that a conversation left behind without a pause.
	abandoned float32
}

func (h *habits) kind(awaitsTool bool, tokens int) *tally {
	const smallest = 8192
	sizes := &h.kinds[0]
	if awaitsTool {
		sizes = &h.kinds[1]
	}
	return &sizes[min(bits.Len(uint(max(tokens, 0)/smallest)), len(sizes)-1)]
}

func (h *habits) fade() {
	if h.all.seen[0] < memory {
		return
	}
	h.all.halve()
	h.abandoned /= 2
	for i := range h.kinds {
		for j := range h.kinds[i] {
			h.kinds[i][j].halve()
		}
	}
}

// The prior is that half of all pauses never end, and that the rest are as
// likely as not to end by each doubling of their length. Against an agent's own
// pauses it weighs as priorWeight of them. What is known of the agent in turn
// weighs as broaderWeight against one kind of pause, and that against one conversation.
const priorWeight, broaderWeight = 4, 8

// curve is the chance that a pause lasts to the start of each span.
type curve struct {
	scale
	chances [spans + 1]float64
	// abandoned is how many prefixes are left behind without a pause, for each pause.
	abandoned float64
}

// expect returns the agent's curve, refined by ever narrower tallies.
func (h *habits) expect(narrower ...*tally) curve {
	c := curve{scale: h.scale, abandoned: float64(h.abandoned / (h.all.seen[0] + priorWeight))}
	c.chances[0] = 1
	open := 0.5
	for i := range spans {
		ending := 1 - (0.5+open/math.Sqrt2)/(0.5+open)
		open /= math.Sqrt2
		ending = h.all.refine(i, ending, priorWeight)
		for _, t := range narrower {
			ending = t.refine(i, ending, broaderWeight)
		}
		c.chances[i+1] = c.chances[i] * (1 - ending)
	}
	return c
}

// refine returns the chance of ending in a span, given a belief that is worth so many pauses.
func (t *tally) refine(span int, belief, weight float64) float64 {
	return (float64(t.ended[span]) + weight*belief) / (float64(t.seen[span]) + weight)
}

// lasts returns the chance that a pause lasts at least so long.
func (c *curve) lasts(d time.Duration) float64 {
	at := c.position(d)
	i := min(int(at), spans-1)
	return c.chances[i] + (c.chances[i+1]-c.chances[i])*(at-float64(i))
}

// pause is one that is still open, with the tallies that it counts in.
type pause struct {
	habits    *habits
	kind, own *tally
	// counted is the number of spans that it has been counted through.
	counted int
}

func (p *pause) tallies() [3]*tally { return [...]*tally{&p.habits.all, p.kind, p.own} }

func (p *pause) expect() curve { return p.habits.expect(p.kind, p.own) }

// last notes that the pause has lasted so long.
func (p *pause) last(d time.Duration) {
	if through := int(p.habits.scale.position(d)); through > p.counted {
		for _, t := range p.tallies() {
			t.outlast(p.counted, through)
		}
		p.counted = through
		p.habits.fade()
	}
}

// end notes that the pause ended after d, and whether its prefix was wanted again.
func (p *pause) end(d time.Duration, wanted bool) {
	switch brief := d < time.Duration(p.habits.scale); {
	case brief && !wanted:
		p.habits.abandoned++
	case !wanted:
		p.last(p.habits.scale.horizon())
	case !brief:
		p.last(d)
		if p.counted == spans {
			return
		}
		for _, t := range p.tallies() {
			t.seen[p.counted]++
			t.ended[p.counted]++
		}
	}
}
