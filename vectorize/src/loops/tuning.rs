//! What the search has to guess, since neither the program nor the target says. Each field gives its reason.
//!
//! What a core does within one round is not here. [`vplan::cost`] has that, with its constants beside the rules that use them.

use vplan_ir::target::Cycles;

pub struct Tuning {
    // How long loops run.
    /// The trip counts to expect of a loop that nothing is known about. Most runs are short, and the long ones take most
    /// of the time. They leave all sorts of remainders. Branch weights replace them.
    pub likely_counts: [u64; 16],
    /// Remarks give the speed-up for a run of about this many iterations.
    pub reported_count: u64,
    /// Below this bound, any trip count is taken to be as likely as any other.
    pub small_bound: u64,
    /// Most searches end within this many iterations, so a copy of the scalar loop runs those.
    pub search_prologue: u64,
    /// A division for a trip count takes as long as this many small iterations, so a run with fewer is spared it.
    pub least_quotient: i64,
    /// The cycles around a loop that no vectorizer saves, which keep the shortest runs from deciding everything.
    pub surroundings: f64,

    // How often things go wrong.
    /// How often a branch on the trip count is mispredicted.
    pub guard_mispredicted: f64,
    /// How often the end of a loop is.
    pub exit_mispredicted: f64,
    /// How often a run fails a test that accesses are apart. Arrays seldom overlap unless they are the same one.
    pub overlap_fails: f64,
    /// How often it fails a test of its trip count or for wrapping, which takes an odd program.
    pub count_fails: f64,
    /// How often its strides are not the likely ones. A function takes a stride since some callers need another.
    pub stride_fails: f64,

    // What fast paths guess.
    /// A branch is cold if its weights have the other way this many times as likely. `__builtin_expect` says 2,000.
    pub cold_odds: u64,
    /// If a profile shows a call in more than this share of the iterations, vectors get too short a way between two.
    pub rare_share: f64,
    /// How often a call under a condition is rare, if no weights say so. Many are what their loop is there for.
    pub call_is_cold: f64,
    /// How often a loop over text that only looks for its cold path has long stretches between two finds.
    pub text_is_plain: f64,
    /// The likely numbers of channels, bytes in a pixel, and the like. The likeliest come first.
    pub likely_numbers: [u32; 4],
    /// How often a count or a stride is any one of those. It may as well be the length of a row.
    pub number_is_small: f64,
    /// The same for one that fits a byte.
    pub narrow_number_is_small: f64,
    /// How often a record is just as long as the fields that a loop uses of it.
    pub fields_fill_record: f64,
    /// A counter that is reset at a constant of at least this seldom is, and leaves vectors enough to do in between.
    pub far_bound: u64,
    /// After a stay in vector code that was too short to pay, the scalar loop waits this many times as long as before.
    /// One that paid takes a step back, and not all, since it may have been luck.
    pub wait_growth: u64,
    /// It waits at most this many iterations, which make one more try cost a few percent.
    pub longest_wait: u64,

    // What code size costs.
    /// This many instructions cost as much as the whole time of a loop that is all of its function.
    pub dear_size: f64,
    /// A loop has this many times the share of its function's time that it has of its instructions.
    pub loop_weight: f64,
    /// It has at least this share, since even a small loop of a large function may be its hot one.
    pub least_share: f64,
    /// A search has this weight, and no least share: it seldom gets as far as the vector code.
    pub search_weight: f64,
    /// With a profile, a loop that has this part of the program's work counts as a whole function, and a lesser one in proportion.
    pub hot_part: f64,
    /// A nest gets a schedule only if it has this part, since that is a second copy of it.
    pub scheduled_part: f64,
    /// What a function that is optimized for size may grow by, in instructions.
    pub small_growth: i64,
    /// A loop in the scalar remainder of a nest has this part of the share that it would have otherwise.
    pub remainder_share: f64,

    // What the cost model does not see.
    /// A vector form has to score below this, since the model is not exact and a loss is worse than a missed gain.
    pub worthwhile: f64,
    /// If its conditions hold at random, it may take at most this many times as long as scalar code. That time is mostly
    /// mispredictions, of which the model knows least.
    pub tolerated_loss: f64,
    /// Where a table has a whole register cost twice what a half does, some cores do it in the same time.
    pub partial_register: f64,
    /// The share of their time that lanes past the length of a round save. Some cores skip them, and others do not.
    pub idle_lanes_saved: f64,

    // How far to search.
    /// This many of the VFs that do best in a long run are tried with every UF and tail; one more if no run is long.
    pub finalists: usize,
    /// The iterations of such a run, at least.
    pub long_run: u64,
    /// Where runs may be long, a finalist takes at most this percentage of the time of the best.
    pub close_percent: u64,
    /// A loop with no inner one is unrolled at most this many times, unless its count is known.
    pub most_uf: u32,
    /// A known count of up to this many vectors is also tried with no loop at all.
    pub most_at_once: u32,

    // What a stage that has not been made yet probably costs. These should rather be too low than too high.
    /// What counting and branching take of a round, at most.
    pub control: Cycles,
    /// The least that a mask adds to a round.
    pub mask: Cycles,
    /// The percentage of a full register's time that a narrower vector takes at least.
    pub narrow_percent: u64,
    /// The percentage of its work that each further vector of a round adds at least.
    pub unrolled_work_percent: u64,
    /// The same for its size.
    pub unrolled_size_percent: u32,
    /// The percentage of its time that a stage keeps at least if it has no loop.
    pub one_round_percent: u64,
    /// The percentage of the scalar time that a search takes at least.
    pub search_percent: u64,
}

pub const TUNING: Tuning = Tuning {
    likely_counts: [3, 8, 13, 22, 31, 44, 64, 101, 250, 603, 1024, 2022, 3001, 4096, 10007, 20000],
    reported_count: 1024,
    small_bound: 256,
    search_prologue: 16,
    least_quotient: 16,
    surroundings: 6.0,
    guard_mispredicted: 1.0 / 16.0,
    exit_mispredicted: 1.0 / 5.0,
    overlap_fails: 1.0 / 128.0,
    count_fails: 1.0 / 1024.0,
    stride_fails: 1.0 / 4.0,
    cold_odds: 256,
    rare_share: 1.0 / 48.0,
    call_is_cold: 1.0 / 4.0,
    text_is_plain: 1.0 / 6.0,
    likely_numbers: [4, 3, 2, 1],
    number_is_small: 1.0 / 8.0,
    narrow_number_is_small: 1.0 / 4.0,
    fields_fill_record: 1.0 / 2.0,
    far_bound: 64,
    wait_growth: 4,
    longest_wait: 2048,

    dear_size: 4500.0,
    loop_weight: 2.0,
    least_share: 1.0 / 16.0,
    search_weight: 1.0 / 6.0,
    hot_part: 1.0 / 8.0,
    scheduled_part: 1.0 / 32.0,
    small_growth: 8,
    remainder_share: 1.0 / 32.0,
    worthwhile: 0.9,
    tolerated_loss: 1.5,
    partial_register: 1.25,
    idle_lanes_saved: 0.5,
    finalists: 2,
    long_run: 64,
    close_percent: 140,
    most_uf: 4,
    most_at_once: 8,
    control: Cycles(50),
    mask: Cycles::whole(1),
    narrow_percent: 60,
    unrolled_work_percent: 75,
    unrolled_size_percent: 16,
    one_round_percent: 50,
    search_percent: 50,
};
