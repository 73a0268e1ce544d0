package partitions

// holdings is what an instance holds when it joins.
type holdings struct {
	// Owned lists the key groups that the instance is active for and has not
	// let go yet. It may still be restoring them.
	Owned []int32
	// Copies lists every key group on its disk, owned ones included.
	Copies []Copy
	// Leaving is set once the instance has been asked to stop. It hands
	// everything over and is given nothing new.
	Leaving bool
}

// Copy is one key group's state on an instance's disk.
type Copy struct {
	KeyGroup int32
	// Offset is the changelog offset that the copy has reached.
	Offset int64
	// CaughtUp is set if the copy is being followed, or was just released,
	// and is at the changelog's end.
	CaughtUp bool
	// WasActive is set if the key group was active here when the instance was
	// last asked to stop, or crashed.
	WasActive bool
	// Unfit is set if newer code has changed the key group's state, so that
	// this instance cannot process it. It gets it only if no other can.
	Unfit bool
}

// Assignment is one member's part of a plan. Its lists are sorted.
type Assignment struct {
	// Active lists the key groups to process. The member lets go of any other.
	Active []int32
	// Standby lists the key groups to follow. None of them is in Active.
	Standby []int32
	// Warming is the part of Standby that will become active here, so the
	// member rejoins as soon as one of them has caught up.
	Warming []int32
	// Rejoin is set for all members when the plan revokes a key group: a
	// second generation follows at once, and grants it.
	Rejoin bool
	// Stayers counts the members that are not leaving.
	Stayers int

	// promised is the part of Warming that this plan revokes for this member.
	// The member reports it back, which tells the next leader a handover from
	// a crash even if the owner's last commit leaves the copy a little behind.
	promised []int32
}

// report is one member's join metadata.
type report struct {
	holdings
	instance   string
	rack       string  // may be empty
	address    string  // for queries; may be empty
	generation int32   // the last one in which its claims held; -1 if none
	standby    []int32 // Standby of its last assignment
	warming    []int32 // Warming of its last assignment
	promised   []int32 // promised of its last assignment
	joins      uint64  // makes each join's metadata differ
}

// cluster is all that the assignor knows.
type cluster struct {
	keyGroups  int
	standbys   int   // per key group
	generation int32 // the one being planned
	reports    []report
}
