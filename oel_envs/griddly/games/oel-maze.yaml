Version: "0.1"
Environment:
  Name: Maze
  Description: Find the exit, seeing only the five rows ahead.
  Player:
    AvatarObject: avatar
    Observer: {RotateWithAvatar: true, TrackAvatar: true, Height: 5, Width: 5, OffsetX: 0, OffsetY: 2}
  Termination:
    Win:
      - eq: ["exit:count", 0]
  Levels:
    - |
      wwwwwwwwwwwwwww
      wA..w.....w...w
      w.w.w.www.w.w.w
      w.w...w.....w.w
      w.wwwww.www.w.w
      w.....w...w...w
      www.w.ww..ww.ww
      w...w....w....w
      w.www.ww.w.ww.w
      w.w....w....w.w
      w.w.ww.w.ww...w
      w...w..w..w.w.w
      w.w.w.www.w.w.w
      w.w.........wxw
      wwwwwwwwwwwwwww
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
      - Src: {Object: avatar, Commands: [reward: 1]}
        Dst: {Object: exit, Commands: [remove: true]}
Objects:
  - {Name: avatar, MapCharacter: A}
  - {Name: exit, MapCharacter: x}
  - {Name: wall, MapCharacter: w}
