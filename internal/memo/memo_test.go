package memo

import "testing"

func TestValuesInUseOutliveAFloodOfOthers(t *testing.T) {
	c := New[int, int](10_000)
	c.Put(-1, 7, 100)
	for i := range 1000 {
		c.Put(i, i, 100)
		if got, ok := c.Get(-1); !ok || got != 7 {
			t.Fatalf("after %d puts the value in use is %d, %v", i, got, ok)
		}
	}
	held := 0
	for _, generation := range []map[int]entry[int]{c.young, c.old} {
		for _, e := range generation {
			held += e.cost
		}
	}
	if held > 10_000 {
		t.Errorf("holds %d bytes of a budget of 10000", held)
	}
}

func TestAValueOverHalfTheBudgetIsNotKept(t *testing.T) {
	c := New[int, int](1000)
	c.Put(1, 1, 900)
	if _, ok := c.Get(1); ok {
		t.Error("kept")
	}
}
