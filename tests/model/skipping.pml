/* SPDX-License-Identifier: MIT */
/*
 * A Spin model of a writer that skips a stuck reader: libuser/ring/writer/skipping.cpp, and
 * take_in_order() and take_offer() in session.cpp.
 *
 * Each statement is one access to shared memory, and Spin tries every order of them, so the reader
 * is stopped at each point for any length of time. The timeout is left out: the writer may skip
 * whenever it has no free slot. Memory is sequentially consistent, as those atomics are.
 *
 * -DLATEST makes the reader a latest-frame one. With -DLIVE the writer may also take back only the
 * frames up to any one that is unread, which is what another reader's held frames can lead to.
 * Each WRONG_* macro adds a bug for Spin to find.
 */
#define SLOTS 3
#define FRAMES 7
#define NONE 255
#define SKIPPED 128

/* Shared. */
byte pixels[SLOTS] = NONE;     /* the frame in each slot; NONE while it is being written */
byte tag[SLOTS] = NONE;        /* Posting::sequence(): by place, or by slot for LATEST */
byte record[SLOTS];            /* Record::slot */
bool released[SLOTS];
byte cursor;
byte offer;

/* The writer's own. */
bool given[SLOTS];
byte number[SLOTS];
byte posted;

/* What happened to each frame, which only the assertions look at. */
byte fates[FRAMES];
byte held[2] = NONE;
byte held_slot[2];
bool writer_done;

#define is_free(s) (!given[s] || released[s])
#define is_intact(h) (held[h] == NONE || pixels[held_slot[h]] == held[h])

inline settle(frame) {
    assert(fates[frame] == 0);
    fates[frame]++
}

inline forget(from, to) {
    for (i : 0 .. SLOTS - 1) {
        if
        :: given[i] && number[i] >= from && number[i] < to -> given[i] = false
        :: else
        fi
    }
    i = 0
}

inline skip_reader() {
    seen = cursor;
#ifdef LATEST
    first = (offer != 0 -> posted - 1 : posted);
#else
    first = seen & ~SKIPPED;
#endif
    if
    :: first < posted ->
        if
        :: wanted = posted | SKIPPED
#if defined(LIVE) && defined(LATEST)
        :: wanted = posted | (seen & SKIPPED)
#elif defined(LIVE)
        :: select (wanted : first + 1 .. posted); wanted = wanted | (seen & SKIPPED)
#endif
        fi;
        d_step { /* compare and swap */
            won = cursor == seen;
            cursor = (won -> wanted : cursor);
            wanted = wanted & ~SKIPPED
        }
#ifdef LATEST
        if
        :: won ->
            d_step { /* withdraw() */
#ifndef WRONG_WITHDRAWS_BLINDLY
                won = offer != 0;
#endif
                offer = 0
            }
            cursor = (won -> cursor : cursor & ~SKIPPED)
        :: else
        fi;
#endif
        d_step {
            if
            :: won ->
                for (i : first .. wanted - 1) {
                    settle(i)
                }
#ifdef WRONG_FORGETS_HELD_FRAMES
                first = 0;
#endif
#ifdef WRONG_FORGETS_LATER_FRAMES
                wanted = posted;
#endif
                forget(first, wanted)
            :: else
            fi
        }
    :: else
    fi;
    d_step { seen = 0; first = 0; wanted = 0; won = false }
}

active proctype writer() {
    byte slot, newest, seen, first, wanted, i;
    bool won;
    do
    :: posted < FRAMES ->
        if
        :: is_free(0) -> slot = 0
        :: is_free(1) -> slot = 1
        :: is_free(2) -> slot = 2
        :: else -> skip_reader(); slot = NONE
        fi;
        if
        :: slot != NONE ->
            d_step { given[slot] = false; released[slot] = false }
            pixels[slot] = NONE;
            assert(is_intact(0) && is_intact(1));
            d_step { pixels[slot] = posted; number[slot] = posted; given[slot] = true }
#ifdef LATEST
            tag[slot] = posted;
            d_step { /* exchange */
                if
                :: offer != 0 -> given[newest] = false; settle(posted - 1)
                :: else
                fi;
                offer = slot + 1;
                newest = slot
            }
#else
            record[posted % SLOTS] = slot;
            tag[posted % SLOTS] = posted;
#endif
            posted++
        :: else
        fi
    :: else -> break
    od;
    writer_done = true
}

inline deliver() {
    d_step {
        assert(sequence != NONE && sequence >= next && pixels[slot] == sequence);
        settle(sequence);
        next = sequence + 1;
        h = (held[0] == NONE -> 0 : 1);
        held[h] = sequence;
        held_slot[h] = slot
    }
}

inline take() {
#ifdef LATEST
    cursor = cursor & ~SKIPPED;
    d_step { slot = offer; offer = 0 }
    if
    :: slot != 0 -> slot--; sequence = tag[slot]; deliver()
    :: else
    fi;
#else
    d_step { cursor = cursor & ~SKIPPED; wanted = cursor }
    if
    :: tag[wanted % SLOTS] != NONE && tag[wanted % SLOTS] >= wanted ->
#ifndef WRONG_COPIES_LATE
        sequence = tag[wanted % SLOTS];
        slot = record[wanted % SLOTS];
#endif
        d_step { /* compare and swap */
            won = cursor == wanted;
#ifdef WRONG_STORES_THE_CURSOR
            won = true;
#endif
            cursor = (won -> wanted + 1 : cursor)
        }
        if
        :: won ->
#ifdef WRONG_COPIES_LATE
            sequence = tag[wanted % SLOTS];
            slot = record[wanted % SLOTS];
#endif
            assert(sequence == wanted);
            deliver()
        :: else
        fi
    :: else
    fi;
#endif
    d_step { wanted = 0; sequence = 0; slot = 0; won = false; h = 0 }
}

inline release(which) {
    d_step { assert(is_intact(which)); held[which] = NONE }
    released[held_slot[which]] = true
}

#ifdef LATEST
#define has_unread (offer != 0)
#else
#define has_unread ((cursor & ~SKIPPED) < FRAMES)
#endif

active proctype reader() {
    byte next, wanted, sequence, slot, h;
    bool won;
    do
    :: held[0] == NONE || held[1] == NONE -> take()
    :: held[0] != NONE -> release(0)
    :: held[1] != NONE -> release(1)
    :: writer_done && !has_unread -> break
    od;
    for (h : 0 .. FRAMES - 1) { /* each frame was delivered or dropped, and only one of those */
        assert(fates[h] == 1)
    }
}
