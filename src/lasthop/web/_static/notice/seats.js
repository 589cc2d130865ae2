// Over HTTP/1.1 a browser has six connections to a host, for all of its tabs. Requests that wait take two at most.

const SEATS = ["lasthop-seat-1", "lasthop-seat-2"];
let isTakenInThisPage = false;

/** Calls `work` with whether it has a seat, which it keeps until it ends. */
export async function withSeat(work) {
  try {
    for (const seat of SEATS) {
      const done = await navigator.locks.request(seat, { ifAvailable: true }, async (lock) => lock && [await work(true)]);
      if (done) return done[0];
    }
    return work(false);
  } catch {
    // Plain HTTP has no locks. Only one page has the focus, though.
    if (isTakenInThisPage || !document.hasFocus()) return work(false);
    isTakenInThisPage = true;
    return work(true).finally(() => (isTakenInThisPage = false));
  }
}
