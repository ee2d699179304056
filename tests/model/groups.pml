/* SPDX-License-Identifier: MIT */
/*
 * A Spin model of a group: libuser/ring/writer/groups.cpp, and take_share() in session.cpp.
 *
 * Each statement is one access to shared memory, and Spin tries every order of them. So a member can
 * pause anywhere, and the first can die anywhere. Times are left out: the writer may take an offer
 * back whenever another member waits. With -DLIVE it may also drop any frame that no member has
 * taken. Each WRONG_* macro adds a bug for Spin to find.
 */
#define SLOTS 2
#define FRAMES 3
#define NONE 255

/* Shared. */
byte pixels[SLOTS] = NONE;
byte released[SLOTS];          /* a bit for each member */
byte offer[2];
bool waiting[2];
bool left_for[SLOTS];
byte claimed_by[SLOTS];
bool ended;

/* The writer's own. */
byte given[SLOTS];
bool queued[SLOTS];
byte offered[2] = NONE;
byte posted;

/* What happened to each frame, which only the assertions look at. */
byte takes[FRAMES];
bool is_finished[FRAMES];
bool is_dropped[FRAMES];
bool is_dead;
bool is_removed;
bool has_quit[2];

#define is_free(s) (!queued[s] && (given[s] & ~released[s]) == 0)
#define is_there(m) (m == 1 || !is_removed)
#define is_idle(m) (is_there(m) && waiting[m] && offer[m] == 0)

inline withdraw(m) {
#ifdef WRONG_WITHDRAWS_BLINDLY
    old = offer[m];
    offer[m] = 0;
#else
    d_step { old = offer[m]; offer[m] = 0 }
#endif
    d_step {
        if
        :: old != 0 -> given[offered[m]] = given[offered[m]] & ~(1 << m); queued[offered[m]] = true
        :: else
        fi;
        offered[m] = NONE; old = 0
    }
}

inline make_offer(s, m) {
    d_step { queued[s] = false; given[s] = given[s] | 1 << m; offered[m] = s; waiting[m] = false }
    offer[m] = s + 1
}

active proctype writer() {
    byte s, m, old;
end:
    do
    :: atomic { !ended && posted < FRAMES && (is_free(0) || is_free(1)) -> s = (is_free(0) -> 0 : 1) }
       d_step { released[s] = 0; given[s] = 0; pixels[s] = posted; posted++; queued[s] = true; s = 0 }
    :: atomic {
           !ended && (queued[0] || queued[1]) && (is_idle(0) || is_idle(1)) ->
           if :: queued[0] -> s = 0 :: queued[1] -> s = 1 fi;
           if :: is_idle(0) -> m = 0 :: is_idle(1) -> m = 1 fi
       }
       make_offer(s, m)
    :: atomic {
           if :: offer[0] != 0 && is_idle(1) -> m = 0 :: offer[1] != 0 && is_idle(0) -> m = 1 fi
       }
       withdraw(m)
#ifdef LIVE
    :: atomic { if :: offer[0] != 0 -> m = 0 :: offer[1] != 0 -> m = 1 fi }
       withdraw(m)
    :: atomic {
           if :: queued[0] -> s = 0 :: queued[1] -> s = 1 fi;
           queued[s] = false; assert(takes[pixels[s]] == 0); is_dropped[pixels[s]] = true
       }
#endif
    :: is_dead && !is_removed ->
#ifndef WRONG_LOSES_A_DEAD_MEMBERS_OFFER
       withdraw(0);
#else
       given[0] = (offered[0] == 0 -> given[0] & 2 : given[0]);
#endif
       atomic {
           for (s : 0 .. SLOTS - 1) {
               if
               :: ((given[s] | claimed_by[s]) & ~released[s] & 1) != 0 -> is_dropped[pixels[s]] = true
               :: else
               fi;
               given[s] = given[s] & 2
           }
           is_removed = true; s = 0
       }
    :: !ended && posted == FRAMES ->
       withdraw(0);
       withdraw(1);
       d_step { left_for[0] = queued[0]; queued[0] = false }
       d_step { left_for[1] = queued[1]; queued[1] = false }
       ended = true
    :: has_quit[1] && (has_quit[0] || is_removed) -> break
    od;
    atomic {
        for (s : 0 .. FRAMES - 1) {
            assert(takes[s] <= 1 && (is_finished[s] || is_dropped[s]))
        }
    }
}

inline work_on(s) {
    d_step { frame = pixels[s]; takes[frame]++; assert(takes[frame] == 1) }
    d_step { assert(pixels[s] == frame); is_finished[frame] = true; frame = 0 }
    released[s] = released[s] | 1 << me
}

proctype member(byte me) {
    byte s, frame;
    bool was_over, won;
    {
        do
        :: was_over = ended;
           if
           :: offer[me] != 0 ->
              waiting[me] = false;
              d_step { s = offer[me]; offer[me] = 0 }
              if :: s != 0 -> s--; work_on(s) :: else fi
           :: offer[me] == 0 && !was_over -> waiting[me] = true
           :: offer[me] == 0 && was_over ->
              atomic { if :: left_for[0] -> s = 0 :: left_for[1] -> s = 1 :: else -> break fi }
#ifndef WRONG_CLAIMS_IN_SILENCE
              claimed_by[s] = claimed_by[s] | 1 << me;
#endif
              d_step { won = left_for[s]; left_for[s] = false }
              if :: won -> work_on(s) :: else -> claimed_by[s] = claimed_by[s] & ~(1 << me) fi
           fi
        od;
        has_quit[me] = true
    } unless { me == 0 && is_dead }
}

init {
    atomic { run member(0); run member(1) }
    if :: is_dead = true :: skip fi
}
