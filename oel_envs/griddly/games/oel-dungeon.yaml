Version: "0.1"
Environment:
  Name: Dungeon
  Description: Fetch the key and open the door, and keep out of the lava.
  Player:
    AvatarObject: avatar
    Observer: {RotateWithAvatar: true, TrackAvatar: true, Height: 5, Width: 5, OffsetX: 0, OffsetY: 2}
  Termination:
    Win:
      - eq: ["door:count", 0]
    Lose:
      - eq: ["avatar:count", 0]
  Levels:
    - |
      wwwwwwwwwwwww
      wA...w.....kw
      w.ww.w.wwl..w
      w..l...w..w.w
      ww.www.w.ww.w
      w....l.w....w
      w.ww.w...lw.w
      w....w.w...dw
      wwwwwwwwwwwww
    - |
      wwwwwwwwwwwww
      w...........w
      w.A.......d.w
      w...........w
      w.....w.....w
      w...........w
      w.k.........w
      w...........w
      wwwwwwwwwwwww
Actions:
  - Name: move
    InputMapping:
      Relative: true
      Inputs:
        1: {Description: Turn left, OrientationVector: [-1, 0]}
        2: {Description: Go forward, OrientationVector: [0, -1], VectorToDest: [0, -1]}
        3: {Description: Turn right, OrientationVector: [1, 0]}
    Behaviours:
      - Src: {Object: avatar, Commands: [rot: _dir]}
        Dst: {Object: avatar}
      - Src: {Object: avatar, Commands: [mov: _dest]}
        Dst: {Object: _empty}
      - Src: {Object: avatar, Commands: [incr: keys, reward: 1]}
        Dst: {Object: key, Commands: [remove: true]}
      - Src: {Object: avatar, Preconditions: [gt: [src.keys, 0]], Commands: [decr: keys, reward: 1]}
        Dst: {Object: door, Commands: [remove: true]}
      - Src: {Object: avatar, Commands: [reward: -1, remove: true]}
        Dst: {Object: lava}
Objects:
  - {Name: avatar, MapCharacter: A, Variables: [{Name: keys}]}
  - {Name: key, MapCharacter: k}
  - {Name: door, MapCharacter: d}
  - {Name: lava, MapCharacter: l}
  - {Name: wall, MapCharacter: w}
