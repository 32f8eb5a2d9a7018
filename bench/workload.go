package bench

import (
	"github.com/thermos-proxy/thermos/bench/agent"
	"github.com/thermos-proxy/thermos/bench/corpus"
)

// Setup is a provider and a model, with what a careful client sends to them.
type Setup struct {
	Name    string
	Dialect agent.Dialect
	Model   string
	// Generic stands for the strictest compatible server, in place of Anthropic or OpenAI.
	Generic bool
	// Thinking puts signed or encrypted reasoning in every reply.
	Thinking bool
	// Breakpoints says that the model accepts prompt_cache_breakpoint.
	Breakpoints bool
}

// Workload is one user's traffic: conversations that share a provider's cache.
type Workload struct {
	// Name is GROUP/CASE/SETUP.
	Name string
	// About completes "A client that…".
	About string
	Setup Setup
	Shape agent.Shape
	// Habits add to the shape's.
	Habits   agent.Habit
	Sessions []Session
	// Baseline, if set, is what this workload would ideally cost: its bill going direct.
	Baseline *Workload
	// Timed follows the turns' own pauses. Otherwise turns are a few seconds apart.
	Timed bool
	// Together runs the sessions side by side. Otherwise each starts when the last has ended.
	Together bool
	// Apart lets every cache expire between sessions, and bills each by itself.
	Apart bool
}

// Session is a conversation and what happens to its client along the way.
type Session struct {
	corpus.Conversation
	// Before, if set, changes the client before each turn, counted from 0.
	Before func(turn int, client *agent.Agent)
}

func (w *Workload) turns() int {
	n := 0
	for _, s := range w.Sessions {
		n += len(s.Turns)
	}
	return n
}
