package conv

// Brief is a client's head taken apart into rules, facts and tools.
type Brief struct {
	// Rules are the system prompt's lines that are neither facts nor blank.
	Rules []Line
	// RulesSum identifies Rules.
	RulesSum Hash
	Facts    []Fact
	// DatesSystem means that the system prompt holds a date, a time or a request id.
	DatesSystem bool
	// ReportsItself means that the client tells the model its environment in the conversation.
	ReportsItself bool
	// Tools are the client's definitions without the facts in their descriptions.
	Tools   []*Tool
	ToolSet Hash
	// Steady is equal for heads that differ only in dates, times, request ids and the order of tools.
	Steady Hash
}

// Line is one line of the rules.
type Line struct {
	Sum  uint64
	Text string
}

// Head is the tools and the system prompt that go upstream throughout one
// epoch. The ledger stores it, so its JSON is part of the ledger's format.
type Head struct {
	// ID identifies a recorded head.
	ID     Hash       `json:"-"`
	Tools  []*Tool    `json:"-"`
	System []*Message `json:"-"`
	// Exact is that of Tools and System.
	Exact Exact `json:"-"`

	// Adopted means that the conversation began without thermos, or must look as if it had.
	Adopted bool `json:"adopted,omitzero"`
	// Alone means that the client looks after its own cache.
	Alone bool `json:"alone,omitzero"`
	// Rewritten means that the head is not the client's.
	Rewritten bool `json:"rewritten,omitzero"`
	// MovedFacts means that facts were taken out of the head.
	MovedFacts bool `json:"moved_facts,omitzero"`
	// MovedInstructions and LeavesInstructions say that the instructions field
	// opens the system prompt, or stays outside the head as the client sends it.
	MovedInstructions  bool `json:"moved_instructions,omitzero"`
	LeavesInstructions bool `json:"leaves_instructions,omitzero"`
	// Native means that tools are loaded in the provider's own way.
	Native bool     `json:"native,omitzero"`
	Own    OwnTools `json:"own"`
	// Tag tells real attachments from text that only looks like one.
	Tag string `json:"tag"`
	// Form identifies the set of tools, if other conversations may share their order and spelling.
	Form Hash `json:"form,omitzero"`
	// CacheKey is sent where the client sends none.
	CacheKey string `json:"cache_key,omitzero"`

	// Shared counts the system blocks that other projects send too.
	Shared int `json:"shared"`
	// Ends gives, for each of the client's system blocks, how many of the head's blocks reach to its end.
	Ends []int `json:"ends"`
	// Rules are the sums of the rule lines in the head, and RulesSum identifies them.
	Rules    []uint64 `json:"rules"`
	RulesSum Hash     `json:"rules_sum"`
	// Shows are the facts that stayed in the head.
	Shows []Shown `json:"shows,omitempty"`
	// Resident gives, for each tool in the head, the Sum that it has in a Brief.
	Resident map[string]Hash `json:"resident"`
	// Retired are tools that earlier heads of the conversation had and this one has not.
	Retired []string `json:"retired,omitempty"`
}

// Exact identifies tools and a system prompt as a cache reads them, markers aside.
type Exact struct{ Tools, System Hash }

// Sum identifies both.
func (e Exact) Sum() Hash { return e.Tools.Then(e.System) }

// ExactOf returns the Exact of a head.
func ExactOf(tools []*Tool, system []*Message) Exact {
	var exact Exact
	sums := make([]byte, 0, 16*len(tools)+64)
	for _, t := range tools {
		sums = append(sums, t.Spelling[:]...)
	}
	exact.Tools, sums = Sum(sums), sums[:0]
	for _, m := range system {
		for _, b := range m.Blocks {
			sums = append(sums, b.Sum[:]...)
		}
		if m.Instructions {
			sums = append(sums, 'i')
		}
		if len(m.Blocks) > 0 {
			sums = append(sums, 'm')
		}
	}
	exact.System = Sum(sums)
	return exact
}

// Declare puts one of thermos's own tools in a head that is being opened.
func (h *Head) Declare(t *Tool) {
	h.Tools = append(h.Tools[:len(h.Tools):len(h.Tools)], t)
	h.Resident[t.Name] = t.Sum
}
