package conv

// Pace says how often a fact changes. Steadier facts are sent first.
type Pace uint8

// The paces.
const (
	// Steady facts are shared between folders and days: lists of skills, agents and tools.
	Steady Pace = iota
	// Daily facts differ by folder or day: the environment, git status, the date.
	Daily
	// Restless facts differ on every request: clock times and request ids.
	Restless
)

// Fact is something in a client's head that is true for now and no rule.
type Fact struct {
	// Key is the same for the same fact on every request, whatever its value.
	Key string
	// Label names the fact to the model: "date", "skills".
	Label string
	Pace  Pace
	// Timely marks a date, a time or a request id: two heads that differ in nothing else are one user's.
	Timely bool
	// Text is the whole fact in the client's words.
	Text string
	// Items are a list's entries. A change to a list sends only the entries that changed.
	Items []Item
	// Sum identifies Text, or for a list its entries in any order.
	Sum Hash
}

// Item is one entry of a list.
type Item struct{ Name, Text string }

// Sealed returns f with its Sum set.
func (f Fact) Sealed() Fact {
	if len(f.Items) == 0 {
		f.Sum = SumText(f.Text)
		return f
	}
	f.Sum = Hash{}
	for _, item := range f.Items {
		f.Sum = f.Sum.Plus(SumText(item.Text))
	}
	return f
}
