// Package archive reads and writes the files of a savepoint, in bounded memory. docs/savepoint-format.md gives the bytes.
//
// A savepoint is a directory with a manifest and one part for each key group. A part holds
//
//   - the key group's position and catalog;
//   - its other entries, in the same bytes as the changelog: each live key once, in bytewise order, with no deletions.
//     So the key group's own entries come first, and a collection's header comes before its elements. The elements of
//     cleared collections are left out too, unless very many were waiting for the sweep;
//   - the shuffle records that were on their way to it, in the order that they are to be read. Watermarks are left out,
//     since every sender declares them again when it starts.
//
// Topics in a position have the names that they had under Manifest.App. The offsets and ids of its shuffle topics mean
// nothing: the records in flight stand for them.
//
// A [Writer] takes changes in any order and sorts them on disk, so a log can be poured in as it is. The manifest is
// written last, by a rename: without it the directory is no savepoint, and a new Writer takes it over.
//
// An [Archive] checks each block before it yields anything from it, and a whole part against the manifest when it reaches
// the part's end. Whoever acts on what it reads calls [Archive.Verify] first.
package archive
